//! `cargo xtask bench`

use crate::cargo;

pub(crate) fn run(suite: Option<&str>) -> anyhow::Result<()> {
    // Built apart, they would ask for different features and compile their dependencies twice.
    cargo::run(&[
        "build",
        "--release",
        "-pdawg",
        "-pgrove-bench",
        "-pgrove-fixture",
        "-pgrove-mcp-server",
        "-pmycelium",
        "-pweft",
    ])?;
    let bench = cargo::binary("release", "grove-bench")?;
    cargo::succeed(cargo::command(bench).args(suite))
}
