//! The work of `cargo xtask conformance`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use grove_conformance::{Endpoint, LOCK_FILE, Replay, Report, Transport, junit};
use serde::Deserialize;
use serde_json::Value;
use xtask::cargo;
use xtask::conformance::Options;
use xtask::workspace::{self, Package};

fn main() -> Result<()> {
    let options = &Options::parse();
    let mut servers = servers()?;
    let names = Vec::from_iter(servers.iter().map(|server| server.name.as_str())).join(", ");
    servers.retain(|server| {
        options
            .server
            .as_ref()
            .is_none_or(|name| *name == server.name)
    });
    ensure!(!servers.is_empty(), "no such server; there are {names}");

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
    let (cases, replays, seconds) = (report.cases(), report.replays(), time.as_secs_f32());
    let (failed, findings) = (report.failures(), report.findings());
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
            Some(names) => transports(names)?,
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
                other => anyhow::bail!("no URL is known for {other}"),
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

fn transports(names: &[String]) -> Result<Vec<Transport>> {
    names.iter().map(|name| Ok(name.parse()?)).collect()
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
        let endpoints = settings.endpoints(&transports(&options.transports)?)?;
        ensure!(!endpoints.is_empty(), "{name} offers no such transport");
        let built = || cargo::binary("debug", &self.binary);
        let mut replay = Replay::new(options.program.clone().map_or_else(built, Ok)?)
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

/// Every program in `servers/`, whether or not it has cases, and the fixture.
fn servers() -> Result<Vec<Server>> {
    let server = |package: &Package| {
        let folder = package.folder();
        let is_server = package.server_name().is_some() || folder.ends_with("fixture");
        is_server.then_some(Server {
            name: folder.file_name()?.to_string_lossy().into_owned(),
            binary: package.binary()?.to_owned(),
            cases: from_here(&folder.join("transcripts")),
            settings: package.metadata.get("conformance").cloned(),
        })
    };
    Ok(workspace::members()?.iter().filter_map(server).collect())
}

fn from_here(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).to_owned()
}
