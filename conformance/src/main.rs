//! The command line of the harness.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, error};

use clap::{Args, Parser};
use grove_conformance::{Replay, Revision};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

type Result<T> = std::result::Result<T, Box<dyn error::Error>>;

/// Holds any MCP server to its transcripts.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exits 0 if all is well, 1 if the server is at fault, 2 if it could not run."
)]
enum Command {
    /// Replay transcripts against a server, which is started afresh for each.
    Replay(ReplayArgs),
}

#[derive(Args)]
struct ReplayArgs {
    /// Transcripts, or folders that hold `.transcript` files.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Rewrite expectations to what the server does, keeping placeholders. Refused under CI.
    #[arg(long)]
    bless: bool,
    /// A revision for cases that name none: a date, `legacy` or `modern`. [default: both eras]
    #[arg(long = "revision", value_name = "REVISION", value_delimiter = ',')]
    revisions: Vec<Revision>,
    /// How long each step may take, in cases that do not say. [default: 20]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Give the server a variable, or pass on one of yours. It inherits only PATH.
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, String)>,
    /// The command that starts the server on stdio.
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Replay(args) => replay(args),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn replay(args: ReplayArgs) -> Result<bool> {
    let interrupt = Arc::default();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&interrupt))?;
    }
    let mut replay = Replay::new(&args.command[0])
        .args(&args.command[1..])
        .revisions(args.revisions)
        .bless(args.bless)
        .interrupted_by(interrupt);
    if let Some(seconds) = args.timeout {
        replay = replay.timeout(Duration::from_secs(seconds));
    }
    for (name, value) in args.env {
        replay = replay.env(name, value);
    }
    let report = replay.run(args.files)?;
    // The verdict stands even if the reader, such as `head`, has seen enough.
    let _ = writeln!(io::stdout(), "{report}");
    Ok(report.passed())
}

fn variable(text: &str) -> std::result::Result<(String, String), env::VarError> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((text.to_owned(), env::var(text)?)),
    }
}
