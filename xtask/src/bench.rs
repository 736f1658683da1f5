//! `cargo xtask bench`

use crate::cargo;

pub(crate) fn run(suite: Option<&str>) -> anyhow::Result<()> {
    // Built apart, the two would ask for different features and compile their dependencies twice.
    cargo::run(&["build", "--release", "-pgrove-bench", "-pgrove-fixture"])?;
    let bench = cargo::binary("release", "grove-bench")?;
    cargo::succeed(cargo::command(bench).args(suite))
}
