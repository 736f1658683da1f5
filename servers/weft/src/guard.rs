//! Applies the command and URL policies before anyone is asked to approve a call.

use std::collections::BTreeMap;

use grove_mcp::{
    Call, Error, JsonObject, Middleware, Next, Result, ToolOutput, Value, async_trait,
};

use crate::config::Checks;
use crate::shell::{CommandPolicy, Shell};
use crate::web::UrlPolicy;
use crate::{Config, upstream};

/// Refuses what the policies forbid. It knows a tool by its whole name, and never by a fragment.
///
/// The built-in back ends check again, since files and addresses can change while a user thinks.
pub(crate) struct SecurityGuard {
    shell: Shell,
    commands: CommandPolicy,
    urls: UrlPolicy,
    /// By a server's namespace, the arguments that its entry wants checked.
    upstreams: BTreeMap<String, Checks>,
}

#[async_trait]
impl Middleware for SecurityGuard {
    async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        let arguments = call.arguments();
        match call.namespace().and_then(|it| self.upstreams.get(it)) {
            Some(checks) => self.check_upstream(checks, arguments).await?,
            None => self.check_built_in(call.tool().name(), arguments).await?,
        }
        next.run(call).await
    }
}

impl SecurityGuard {
    pub(crate) fn new(config: &Config, shell: Shell) -> Self {
        let servers = &config.tools.mcp_servers;
        let upstreams = (servers.iter())
            .map(|(name, server)| (upstream::namespace(name, servers), server.checks.clone()));
        Self {
            shell,
            commands: CommandPolicy::from(config),
            urls: UrlPolicy::from(config),
            upstreams: upstreams.collect(),
        }
    }

    async fn check_built_in(&self, tool: &str, arguments: &JsonObject) -> Result<()> {
        let text = |name| Ok::<_, Error>(texts(arguments, name)?.concat());
        match tool {
            "exec_shell" => self.shell.check_line(&text("command")?).await.map(drop),
            "spawn" => {
                let program = text("command")?;
                let args = Vec::from_iter(texts(arguments, "args")?.into_iter().map(String::from));
                self.shell.check_program(&program, args).await.map(drop)
            }
            "web_fetch" => self.urls.check(&text("url")?).map(drop),
            _ => Ok(()),
        }
    }

    async fn check_upstream(&self, checks: &Checks, arguments: &JsonObject) -> Result<()> {
        for name in &checks.command_arguments {
            // A list could be several lines, or the words of one.
            if arguments.get(name).is_some_and(Value::is_array) {
                return Err(uncheckable(name));
            }
            for line in texts(arguments, name)? {
                self.commands.check_line(line).await?;
            }
        }
        for name in &checks.url_arguments {
            for url in texts(arguments, name)? {
                self.urls.check(url)?;
            }
        }
        Ok(())
    }
}

/// The strings of an argument that is absent, one string or a list of them.
fn texts<'a>(arguments: &'a JsonObject, name: &str) -> Result<Vec<&'a str>> {
    let values = match arguments.get(name) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(values)) => values.as_slice(),
        Some(value) => std::slice::from_ref(value),
    };
    let text = |value: &'a Value| value.as_str().ok_or_else(|| uncheckable(name));
    values.iter().map(text).collect()
}

fn uncheckable(name: &str) -> Error {
    let message = format!("`{name}` has to be text, so that the policy can check it");
    Error::new("permission_denied", message)
}
