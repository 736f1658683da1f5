//! `cargo xtask bench`

use std::fs::{self, File};
use std::path::{Path, absolute};

use crate::cargo;

pub(crate) fn run(suites: &[String], beside: Option<&Path>) -> anyhow::Result<()> {
    let bench = cargo::binary("release", "grove-bench")?;
    // The rebuild suite finds the libraries in cargo's messages.
    fs::create_dir_all(bench.with_file_name(""))?;
    let messages = File::create(bench.with_file_name("artifacts.jsonl"))?;
    let mut build = cargo::release_build();
    build.arg("--message-format=json-render-diagnostics");
    cargo::succeed(build.stdout(messages))?;
    let mut bench = cargo::command(bench);
    if let Some(folder) = beside {
        bench.arg("--beside").arg(absolute(folder)?);
    }
    cargo::succeed(bench.args(suites))
}
