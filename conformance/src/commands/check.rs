//! `grove-conformance check`

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, value_parser};
use grove_conformance::check::Check;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::Result;

#[derive(Args)]
pub(crate) struct Options {
    /// How long each reply may take, the server's start included. [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    timeout: Option<u64>,
    /// The command that starts the server on stdio. It gets your folder and environment.
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub(crate) fn run(options: Options) -> Result<bool> {
    let interrupt = Arc::default();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&interrupt))?;
    }
    let mut check = Check::new(&options.command[0])
        .args(&options.command[1..])
        .interrupted_by(interrupt);
    if let Some(seconds) = options.timeout {
        check = check.timeout(Duration::from_secs(seconds));
    }
    let findings = check.run()?;
    // The verdict stands even if the reader, such as `head`, has seen enough.
    let _ = writeln!(io::stdout(), "{findings}");
    Ok(findings.passed())
}
