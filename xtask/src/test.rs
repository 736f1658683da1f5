//! `cargo xtask test`

use crate::cargo;

pub(crate) fn run() -> anyhow::Result<()> {
    if cargo::has_subcommand("nextest") {
        cargo::run(&["nextest", "run", "--workspace"])?;
        // nextest does not run doctests.
        cargo::run(&["test", "--workspace", "--doc"])
    } else {
        cargo::run(&["test", "--workspace", "--no-fail-fast"])
    }
}
