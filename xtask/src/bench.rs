//! `cargo xtask bench`

use std::ffi::OsStr;
use std::fs::{self, File};

use crate::cargo;

pub(crate) fn run(suites: impl IntoIterator<Item: AsRef<OsStr>>) -> anyhow::Result<()> {
    let bench = cargo::binary("release", "grove-bench")?;
    // The rebuild suite finds the libraries in cargo's messages.
    fs::create_dir_all(bench.with_file_name(""))?;
    let messages = File::create(bench.with_file_name("artifacts.jsonl"))?;
    let mut build = cargo::release_build();
    build.arg("--message-format=json-render-diagnostics");
    cargo::succeed(build.stdout(messages))?;
    cargo::succeed(cargo::command(bench).args(suites))
}
