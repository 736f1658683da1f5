//! `grove-conformance replay`

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use clap::Args;
use grove_conformance::{Replay, Revision, junit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::Result;

#[derive(Args)]
pub(crate) struct Options {
    /// Transcripts, or folders that hold `.transcript` files.
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Rewrite expectations to what the server does, keeping placeholders. Refused under CI.
    #[arg(long)]
    bless: bool,
    /// Let --bless make this tool or audit exception less safe.
    #[arg(long, value_name = "NAME", requires = "bless")]
    accept: Vec<String>,
    /// The surface lock, which --bless makes. [default: the nearest surface.snap, if any]
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// The arguments with which the program prints its surface, such as "tools --json".
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    surface_args: Option<String>,
    /// Fail if a tool lacks its cases, or no case uses a file in a folder of transcripts.
    #[arg(long)]
    coverage: bool,
    /// Do not check that read-only and refused calls change nothing.
    #[arg(long)]
    no_audit: bool,
    /// Validate all that the server sends against its revision's schema, DATE.json in this folder.
    #[arg(long, value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// Also write the report as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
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

pub(crate) fn run(args: Options) -> Result<bool> {
    let interrupt = Arc::default();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&interrupt))?;
    }
    let mut replay = Replay::new(&args.command[0])
        .args(&args.command[1..])
        .revisions(args.revisions)
        .bless(args.bless)
        .accept(args.accept)
        .coverage(args.coverage)
        .audit(!args.no_audit)
        .interrupted_by(interrupt);
    if let Some(file) = args.lock {
        replay = replay.lock(file);
    }
    if let Some(words) = args.surface_args {
        replay = replay.surface_args(words.split_whitespace());
    }
    if let Some(folder) = args.schemas {
        replay = replay.schemas(folder);
    }
    if let Some(seconds) = args.timeout {
        replay = replay.timeout(Duration::from_secs(seconds));
    }
    for (name, value) in args.env {
        replay = replay.env(name, value);
    }
    let report = replay.run(args.files)?;
    // The verdict stands even if the reader, such as `head`, has seen enough.
    let _ = writeln!(io::stdout(), "{report}");
    if let Some(file) = args.junit {
        fs::write(&file, junit([("transcripts", &report)]))
            .map_err(|cause| format!("cannot write {}: {cause}", file.display()))?;
    }
    Ok(report.passed())
}

pub(super) fn variable(text: &str) -> std::result::Result<(String, String), env::VarError> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((text.to_owned(), env::var(text)?)),
    }
}
