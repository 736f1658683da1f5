//! Running cargo, and finding what it built.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, ffi::OsStr};

use anyhow::{Context, Result, ensure};

/// Runs cargo with `args`, and fails if it does.
pub(crate) fn run(args: &[&str]) -> Result<()> {
    succeed(command(env!("CARGO")).args(args))
}

/// Whether `cargo NAME` is installed.
pub(crate) fn has_subcommand(name: &str) -> bool {
    let probe = command(env!("CARGO")).args([name, "--version"]).output();
    probe.is_ok_and(|output| output.status.success())
}

/// Where cargo puts the binary `name` of a profile such as `debug` or `release`.
pub(crate) fn binary(profile: &str, name: &str) -> Result<PathBuf> {
    // This program is TARGET/debug/xtask, wherever the user has put TARGET.
    let xtask = env::current_exe()?;
    let target = xtask.ancestors().nth(2).context("no target folder")?;
    Ok(target.join(profile).join(name))
}

/// The repository's top folder.
pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// A command that runs in the repository's root.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

/// Runs `command`, and fails if it does.
pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let line = Vec::from_iter(words.map(OsStr::to_string_lossy)).join(" ");
    let status = command
        .status()
        .with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed ({status})");
    Ok(())
}

/// With the examples, dependencies have the features of the tests and are not built again.
pub(crate) fn build_programs() -> Result<()> {
    run(&["build", "--quiet", "--workspace", "--bins", "--examples"])
}
