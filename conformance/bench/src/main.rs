//! Benchmarks of grove-mcp against other ways to write a server.
//!
//! `cargo xtask bench` builds and runs this program; `docs/performance.md` explains the method.
//! A suite is a module with a `run` function that prints Markdown.

mod baseline;
mod dawg;
mod http;
mod memory;
mod mycelium;
mod replay;
mod spread;
mod sql;
mod stdio;
mod weft;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::baseline::Baseline;

/// Benchmarks of grove-mcp against other ways to write a server.
#[derive(Parser)]
struct Args {
    /// Run this suite alone.
    suite: Option<Suite>,
    /// Be a contestant: the suites start this program again for each baseline.
    #[arg(long, hide = true, conflicts_with = "suite")]
    serve: Option<Baseline>,
    /// The same, for the HTTP suite.
    #[arg(long, hide = true, conflicts_with_all = ["suite", "serve"])]
    serve_http: Option<http::Baseline>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// An echo tool over pipes and sockets.
    Stdio,
    /// An echo tool over Streamable HTTP.
    Http,
    /// The conformance harness's own cost for each step of a transcript.
    Replay,
    /// The SQL validator, and a query on a local database.
    Sql,
    /// Calls and lists through weft, and its memory.
    Weft,
    /// Listing many worktrees with dawg.
    Dawg,
    /// Signed-in calls to mycelium, and its idle connections.
    Mycelium,
}

impl Suite {
    fn run(&self) -> Result<()> {
        match self {
            Self::Stdio => stdio::run(),
            Self::Http => http::run(),
            Self::Replay => replay::run(),
            Self::Sql => sql::run(),
            Self::Weft => weft::run(),
            Self::Dawg => dawg::run(),
            Self::Mycelium => mycelium::run(),
        }
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(baseline) = args.serve_http {
        return baseline.serve();
    }
    match (args.serve, args.suite) {
        (Some(baseline), _) => baseline.serve(),
        (None, Some(suite)) => suite.run(),
        (None, None) => Suite::value_variants().iter().try_for_each(Suite::run),
    }
}
