//! `cargo xtask conformance`

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use grove_conformance::{Replay, Report};
use serde::Deserialize;

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only this server, by the name of its folder.
    server: Option<String>,
    /// Rewrite expectations to what the servers do.
    #[arg(long)]
    bless: bool,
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

    let mut build = vec!["build", "--quiet"];
    build.extend(
        servers
            .iter()
            .flat_map(|server| ["--package", &server.package]),
    );
    cargo::run(&build)?;

    let mut reports = Vec::new();
    for server in &servers {
        let replay = Replay::new(cargo::binary("debug", &server.binary)?).bless(options.bless);
        let report = replay.run([&server.cases])?;
        if !report.passed() || options.bless {
            println!("{report}\n");
        }
        reports.push(report);
    }
    println!("server        cases  replays   failed     time");
    for (server, report) in servers.iter().zip(&reports) {
        println!("{:<10} {}", server.name, row(report));
    }
    ensure!(
        reports.iter().all(Report::passed),
        "a server has left its transcripts"
    );
    Ok(())
}

fn row(report: &Report) -> String {
    let outcomes = &report.outcomes;
    let cases = outcomes.chunk_by(|a, b| a.path == b.path).count();
    let time: Duration = outcomes.iter().map(|outcome| outcome.duration).sum();
    let (replays, failed, seconds) = (outcomes.len(), report.failures(), time.as_secs_f32());
    format!("{cases:>8} {replays:>8} {failed:>8} {seconds:>7.1}s")
}

struct Server {
    name: String,
    package: String,
    binary: String,
    cases: PathBuf,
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
            package: package.name,
            binary: binary.name,
            cases: from_here(&cases),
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
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}
