//! The command line of the harness.

use std::process::ExitCode;

use clap::Parser;
use grove_conformance::commands::{check, record, replay};

/// Holds any MCP server to its transcripts.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exits 0 if all is well, 1 if the server is at fault, 2 if it could not run."
)]
enum Command {
    /// Stand between a client and a server, and write down what passes.
    Record(record::Options),
    /// Replay transcripts against a server, which is started afresh for each.
    Replay(replay::Options),
    /// Check a server's negotiation, wire behaviour and schemas. Needs no transcript.
    Check(check::Options),
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Record(options) => record::run(options),
        Command::Replay(options) => replay::run(options),
        Command::Check(options) => check::run(options),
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
