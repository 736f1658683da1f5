//! The keys of the file. Each is named here once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use globset::Glob;
use grove_mcp::{JsonObject, Result};

use super::section::Section;
use super::{
    Checks, CommandPolicy, Config, Endpoint, Exec, McpServer, PolicyMode, Search, Tools, UrlPolicy,
    Web,
};

const UPSTREAM_TIMEOUT_SECONDS: u32 = 60;

pub(super) fn config(root: &mut Section) -> Result<Config> {
    let workspace = root.section("agents", |agents| {
        let workspace = agents.section("defaults", |defaults| {
            let workspace: String = defaults.take("workspace")?;
            defaults.ignore_strangers();
            Ok((!workspace.is_empty()).then(|| path(&workspace)))
        });
        agents.ignore_strangers();
        workspace
    })?;
    let tools = root.section("tools", tools)?;
    for key in ["mcpServers", "allowedTools"] {
        if !matches!(root.optional::<JsonObject>(key), Ok(None)) {
            root.warn(key, "is ignored here: it belongs under `tools`");
        }
    }
    root.ignore_strangers();
    Ok(Config { workspace, tools })
}

fn tools(tools: &mut Section) -> Result<Tools> {
    let allowed_tools: Option<Vec<String>> = tools.optional("allowedTools")?;
    for pattern in allowed_tools.iter().flatten() {
        glob(tools, "allowedTools", pattern)?;
    }
    let web = |web: &mut Section| web.section("search", search).map(|search| Web { search });
    let servers = tools.named("mcpServers", server)?.into_iter();
    let servers = servers.filter_map(|(name, server)| Some((name, server?)));
    let mcp_servers = BTreeMap::from_iter(servers);
    // Their tools could take the names of the built-in ones.
    for name in ["", "builtin"] {
        if mcp_servers.contains_key(name) {
            return Err(tools.invalid("mcpServers", &format!("cannot name a server \"{name}\"")));
        }
    }
    Ok(Tools {
        allowed_tools,
        restrict_to_workspace: tools.take("restrictToWorkspace")?,
        exec: tools.section("exec", exec)?,
        command_policy: tools.section("commandPolicy", command_policy)?,
        url_policy: tools.section("urlPolicy", url_policy)?,
        web: tools.section("web", web)?,
        mcp_servers,
    })
}

fn exec(exec: &mut Section) -> Result<Exec> {
    let paths = |listed: Vec<String>| listed.iter().map(|each| path(each)).collect();
    Ok(Exec {
        timeout: exec.positive("timeout")?.map(u64::from),
        read_paths: paths(exec.take("readPaths")?),
        write_paths: paths(exec.take("writePaths")?),
        env: exec.take("env")?,
    })
}

fn command_policy(policy: &mut Section) -> Result<CommandPolicy> {
    let mode = match policy
        .take::<String>("mode")?
        .trim()
        .to_lowercase()
        .as_str()
    {
        "" | "allowlist" => PolicyMode::Allowlist,
        "denylist" => PolicyMode::Denylist,
        _ => {
            policy.warn(
                "mode",
                "is neither allowlist nor denylist, so it is allowlist",
            );
            PolicyMode::Allowlist
        }
    };
    let allowlist: Vec<String> = policy.take("allowlist")?;
    for entry in allowlist
        .iter()
        .filter(|it| it.contains(' ') && !it.contains('/'))
    {
        policy.warn(
            "allowlist",
            &format!("has \"{entry}\", but lists programs, with no arguments"),
        );
    }
    Ok(CommandPolicy {
        mode,
        allowlist,
        denylist: policy.take("denylist")?,
    })
}

fn url_policy(policy: &mut Section) -> Result<UrlPolicy> {
    Ok(UrlPolicy {
        enabled: policy.optional("enabled")?.unwrap_or(true),
        allow_private: policy.take("allowPrivate")?,
        allowed_domains: hosts(policy, "allowedDomains")?,
        blocked_domains: hosts(policy, "blockedDomains")?,
    })
}

fn hosts(policy: &mut Section, key: &'static str) -> Result<Vec<String>> {
    let hosts: Vec<String> = policy.take(key)?;
    for host in &hosts {
        // An IPv6 address has several colons.
        if host.contains(['/', '*']) || host.matches(':').count() == 1 || host.contains("]:") {
            let problem = "which matches nothing: write a host with no scheme, port or `*`";
            policy.warn(key, &format!("has \"{host}\", {problem}"));
        }
    }
    Ok(hosts)
}

fn search(search: &mut Section) -> Result<Search> {
    let usual = Search::default();
    Ok(Search {
        api_key: search.take::<String>("apiKey")?.trim().to_owned(),
        max_results: search.positive("maxResults")?.unwrap_or(usual.max_results),
        base_url: search.optional("baseUrl")?.unwrap_or(usual.base_url),
    })
}

/// `None` for an entry that is not to be served.
fn server(entry: &mut Section) -> Result<Option<McpServer>> {
    let endpoint = endpoint(entry)?;
    let seconds = entry
        .positive("timeout")?
        .unwrap_or(UPSTREAM_TIMEOUT_SECONDS);
    let max_result_bytes = entry.positive("maxResultBytes")?;
    let trust_hints = entry.take("trustHints")?;
    let mut tiers = Vec::new();
    for (pattern, tier) in entry.take::<BTreeMap<String, String>>("tiers")? {
        let Ok(tier) = tier.trim().to_lowercase().parse() else {
            let key = format!("tiers.{pattern}");
            return Err(entry.invalid(&key, "must be read, write or dangerous"));
        };
        tiers.push((glob(entry, "tiers", &pattern)?, tier));
    }
    let checks = Checks {
        command_arguments: entry.take("commandArguments")?,
        url_arguments: entry.take("urlArguments")?,
    };
    let is_off = entry.take::<bool>("disabled")? | entry.take::<bool>("internalOnly")?;
    Ok(endpoint.filter(|_| !is_off).map(|endpoint| McpServer {
        endpoint,
        timeout: Duration::from_secs(seconds.into()),
        max_result_bytes: max_result_bytes.map(|bytes| bytes as usize),
        trust_hints,
        tiers,
        checks,
    }))
}

fn endpoint(entry: &mut Section) -> Result<Option<Endpoint>> {
    let command: String = entry.take("command")?;
    let (args, env) = (entry.take("args")?, entry.take("env")?);
    let cwd = entry
        .optional::<String>("cwd")?
        .filter(|cwd| !cwd.is_empty());
    let url: String = entry.take("url")?;
    let headers: BTreeMap<String, String> = entry.take("headers")?;
    // Entries copied from a client's settings have this.
    if entry.take::<String>("type")?.eq_ignore_ascii_case("sse") {
        entry.warn("type", "cannot be sse, so Streamable HTTP is tried");
    }
    if !command.trim().is_empty() {
        if !headers.is_empty() {
            entry.warn("headers", "is ignored, since the entry has a `command`");
        }
        return Ok(Some(Endpoint::Stdio {
            command: path(command.trim()),
            args,
            env,
            cwd: cwd.as_deref().map(path),
        }));
    }
    if url.trim().is_empty() {
        entry.warn(
            "command",
            "and `url` are both missing, so the entry is skipped",
        );
        return Ok(None);
    }
    let url = url.trim().to_owned();
    Ok(Some(Endpoint::Http { url, headers }))
}

fn glob(section: &Section, key: &str, pattern: &str) -> Result<Glob> {
    Glob::new(pattern.trim()).map_err(|error| section.invalid(key, &format!("has an {error}")))
}

/// Expands a leading `~`.
fn path(text: &str) -> PathBuf {
    let path = PathBuf::from(text);
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}
