//! `cargo xtask conformance`

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use grove_conformance::{Endpoint, LOCK_FILE, Replay, Report, Transport, junit};
use serde::Deserialize;
use serde_json::Value;

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only this server, by the name of its folder.
    server: Option<String>,
    /// Rewrite expectations and surface locks to what the servers do.
    #[arg(long)]
    bless: bool,
    /// Let --bless make this tool or audit exception less safe.
    #[arg(long, value_name = "NAME", requires = "bless", requires = "server")]
    accept: Vec<String>,
    /// Validate all that the servers send against the protocol's schemas in this folder.
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// Only these transports: stdio, http, sse or websocket.
    #[arg(long = "transport", value_name = "NAME", value_delimiter = ',')]
    transports: Vec<Transport>,
    /// Also write the reports as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut servers = servers()?;
    let names = Vec::from_iter(servers.iter().map(|server| server.name.as_str())).join(", ");
    servers.retain(|server| {
        options
            .server
            .as_ref()
            .is_none_or(|name| *name == server.name)
    });
    ensure!(!servers.is_empty(), "no such server; there are {names}");

    cargo::build_programs()?;

    let (mut reports, mut table) = (Vec::new(), String::new());
    for server in &servers {
        let start = Instant::now();
        let report = server.replay(options)?;
        table += &row(&server.name, &report, start.elapsed());
        println!("{}\n{report}\n", server.name);
        reports.push((server.name.as_str(), report));
    }
    print!("server        cases  replays   failed findings     time\n{table}");
    if let Some(file) = &options.junit {
        let xml = junit(reports.iter().map(|(name, report)| (*name, report)));
        fs::write(file, xml).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let passed = reports.iter().all(|(_, report)| report.passed());
    ensure!(passed, "a server does not conform");
    Ok(())
}

fn row(name: &str, report: &Report, time: Duration) -> String {
    let outcomes = &report.outcomes;
    let cases = outcomes.chunk_by(|a, b| a.path == b.path).count();
    let (replays, failed, seconds) = (outcomes.len(), report.failures(), time.as_secs_f32());
    let findings = report.open_findings().count();
    format!("{name:<10} {cases:>8} {replays:>8} {failed:>8} {findings:>8} {seconds:>7.1}s\n")
}

struct Server {
    name: String,
    binary: String,
    cases: PathBuf,
    /// The manifest's `[package.metadata.conformance]`, if it has one.
    settings: Option<Value>,
}

/// How a server is started, where its bare program will not do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    args: Vec<String>,
    surface_args: Option<Vec<String>>,
    env: BTreeMap<String, String>,
    /// By default, all four.
    transports: Option<Vec<String>>,
    /// What puts the server on the network. By default, `--http {port}`.
    network_args: Option<Vec<String>>,
}

impl Settings {
    /// Those that the server offers and, unless that is empty, are among the `wanted`.
    fn endpoints(&self, wanted: &[Transport]) -> Result<Vec<Endpoint>> {
        let offered = match &self.transports {
            Some(names) => Result::from_iter(names.iter().map(|name| name.parse()))?,
            None => Transport::ALL.to_vec(),
        };
        let inherited = ["--http", "{port}"].map(str::to_owned);
        let args = self.network_args.as_deref().unwrap_or(&inherited);
        let endpoint = |transport: Transport| {
            let url = match transport {
                Transport::Stdio => return Ok(Endpoint::STDIO),
                Transport::Http => "http://127.0.0.1:{port}/mcp",
                Transport::Sse => "http://127.0.0.1:{port}/sse",
                Transport::WebSocket => "ws://127.0.0.1:{port}/mcp",
            };
            Ok(url.parse::<Endpoint>()?.args(args))
        };
        let is_wanted = |transport: &Transport| wanted.is_empty() || wanted.contains(transport);
        offered
            .into_iter()
            .filter(is_wanted)
            .map(endpoint)
            .collect()
    }
}

impl Server {
    fn replay(&self, options: &Options) -> Result<Report> {
        let Self { name, cases, .. } = self;
        ensure!(cases.is_dir(), "{name} needs cases in {}", cases.display());
        let settings = (self
            .settings
            .as_ref()
            .map(Settings::deserialize)
            .transpose())
        .with_context(|| format!("{name} has a bad [package.metadata.conformance]"))?
        .unwrap_or_default();
        let endpoints = settings.endpoints(&options.transports)?;
        ensure!(!endpoints.is_empty(), "{name} offers no such transport");
        let mut replay = Replay::new(cargo::binary("debug", &self.binary)?)
            .endpoints(endpoints)
            // A case spends much of its time waiting.
            .jobs(thread::available_parallelism()?.saturating_add(2))
            .args(settings.args)
            .lock(cases.join(LOCK_FILE))
            .coverage(options.transports.is_empty())
            .bless(options.bless)
            .accept(&options.accept);
        replay = match settings.surface_args {
            Some(args) => replay.surface_args(args),
            None => replay.surface_args(["tools", "--json"]),
        };
        for (name, value) in settings.env {
            replay = replay.env(name, value);
        }
        if let Some(folder) = &options.schemas {
            replay = replay.schemas(folder);
        }
        Ok(replay.run([cases])?)
    }
}

/// Every program in `servers/`, whether or not it has cases, and any other that has.
fn servers() -> Result<Vec<Server>> {
    let output = cargo::command(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps"])
        .stderr(Stdio::inherit())
        .output()?;
    let metadata: Metadata =
        serde_json::from_slice(&output.stdout).context("`cargo metadata` failed")?;
    let server = |package: Package| {
        let folder = package.manifest_path.parent()?;
        let binary = (package.targets.into_iter()).find(|target| target.kind == ["bin"])?;
        let cases = folder.join("transcripts");
        (folder.parent()?.ends_with("servers") || cases.is_dir()).then_some(Server {
            name: folder.file_name()?.to_string_lossy().into_owned(),
            binary: binary.name,
            cases: from_here(&cases),
            settings: package.metadata.get("conformance").cloned(),
        })
    };
    Ok(metadata.packages.into_iter().filter_map(server).collect())
}

fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_owned()
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    targets: Vec<Target>,
    metadata: Value,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}
