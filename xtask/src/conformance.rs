//! `cargo xtask conformance`. Its work is in `examples/replay_servers.rs`.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use crate::cargo;

/// Replay each server's transcripts.
#[derive(clap::Parser)]
pub struct Options {
    /// Only this server, by the name of its folder.
    pub server: Option<String>,
    /// Rewrite expectations and surface locks to what the servers do.
    #[arg(long)]
    pub bless: bool,
    /// Let --bless make this tool or audit exception less safe.
    #[arg(long, value_name = "NAME", requires = "bless", requires = "server")]
    pub accept: Vec<String>,
    /// Validate all that the servers send against the protocol's schemas in this folder.
    #[arg(long, value_name = "DIR")]
    pub schemas: Option<PathBuf>,
    /// Only these transports: stdio, http, sse or websocket.
    #[arg(long = "transport", value_name = "NAME", value_delimiter = ',')]
    pub transports: Vec<String>,
    /// Replay against this build of the server.
    #[arg(long, value_name = "FILE", requires = "server")]
    pub program: Option<PathBuf>,
    /// Also write the reports as JUnit XML.
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// Takes the words that [`Options`] are read from.
pub fn run(args: impl IntoIterator<Item: AsRef<OsStr>>) -> anyhow::Result<()> {
    cargo::build_programs()?;
    cargo::succeed(Command::new(cargo::binary("debug", "examples/replay_servers")?).args(args))
}
