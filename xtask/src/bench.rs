//! `cargo xtask bench`

use std::ffi::OsStr;
use std::fs::{self, File};

use crate::cargo;

/// Built apart, they would ask for different features and compile their dependencies twice.
const PACKAGES: [&str; 6] = [
    "-pdawg",
    "-pgrove-bench",
    "-pgrove-fixture",
    "-pgrove-mcp-server",
    "-pmycelium",
    "-pweft",
];

pub(crate) fn run(suites: impl IntoIterator<Item: AsRef<OsStr>>) -> anyhow::Result<()> {
    let bench = cargo::binary("release", "grove-bench")?;
    // The rebuild suite finds the libraries in cargo's messages.
    fs::create_dir_all(bench.with_file_name(""))?;
    let messages = File::create(bench.with_file_name("artifacts.jsonl"))?;
    let mut build = cargo::command(env!("CARGO"));
    build.args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ]);
    cargo::succeed(build.args(PACKAGES).stdout(messages))?;
    cargo::succeed(cargo::command(bench).args(suites))
}
