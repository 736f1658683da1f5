//! `cargo xtask dist`

mod notices;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xtask::workspace::{self, Package};
use xtask::{cargo, conformance};

use self::notices::Dependencies;

const SHELLS: [&str; 3] = ["bash", "fish", "zsh"];
const CHECKSUMS: &str = "SHA256SUMS";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Pack the debug builds and replay on one transport, to try the packing quickly.
    #[arg(long)]
    debug: bool,
}

/// One program's archive, and the name of the folder in it.
struct Archive<'a> {
    package: &'a Package,
    binary: &'a str,
    name: String,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (built, out) = if options.debug {
        cargo::build_programs()?;
        ("debug", "dist-debug")
    } else {
        cargo::succeed(&mut cargo::release_build())?;
        ("release", "dist")
    };
    let target = workspace::target_folder()?;
    let (built, out) = (target.join(built), target.join(out));
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(&out)?;

    let host = cargo::output(cargo::command("rustc").arg("--print=host-tuple"))?;
    let members = workspace::members()?;
    let archives = members
        .iter()
        .filter(|it| it.is_published())
        .filter_map(|package| {
            let binary = package.binary()?;
            let name = format!("{binary}-{}-{}", package.version, host.trim());
            Some(Archive {
                package,
                binary,
                name,
            })
        });
    let (archives, dependencies) = (Vec::from_iter(archives), Dependencies::load(host.trim())?);
    for archive in &archives {
        archive.pack(&built, &dependencies, &out)?;
    }
    write_checksums(&out, archives.iter().map(Archive::file))?;

    let elsewhere = tempfile::tempdir()?;
    check_checksums(&out)?;
    for archive in &archives {
        archive.unpack(&out, elsewhere.path())?;
    }
    replay(&archives, elsewhere.path(), options.debug)?;
    println!("The archives are in {}", out.display());
    Ok(())
}

impl Archive<'_> {
    fn file(&self) -> String {
        format!("{}.tar.gz", self.name)
    }

    fn program_in(&self, folder: &Path) -> PathBuf {
        folder.join(&self.name).join(self.binary)
    }

    fn pack(&self, built: &Path, dependencies: &Dependencies, out: &Path) -> Result<()> {
        let staging = tempfile::tempdir()?;
        let (folder, program) = (
            staging.path().join(&self.name),
            self.program_in(staging.path()),
        );
        fs::create_dir_all(folder.join("completions"))?;
        cargo::succeed(
            Command::new("strip")
                .arg("-o")
                .arg(&program)
                .arg(built.join(self.binary)),
        )?;

        let mut texts = vec![(
            "THIRD-PARTY-NOTICES".to_owned(),
            dependencies.notices(self.package)?,
        )];
        for shell in SHELLS {
            let script = cargo::output(Command::new(&program).args(["completions", shell]))?;
            texts.push((format!("completions/{}.{shell}", self.binary), script));
        }
        for (path, text) in &texts {
            fs::write(folder.join(path), text)?;
        }
        let paths = texts.into_iter().map(|(path, _)| path);
        write_checksums(&folder, [self.binary.to_owned()].into_iter().chain(paths))?;

        let mut tar = Command::new("tar");
        tar.current_dir(&staging)
            .args(["--owner=0", "--group=0", "--numeric-owner", "-czf"]);
        cargo::succeed(tar.arg(out.join(self.file())).arg(&self.name))
    }

    fn unpack(&self, out: &Path, folder: &Path) -> Result<()> {
        cargo::succeed(
            Command::new("tar")
                .current_dir(folder)
                .arg("-xzf")
                .arg(out.join(self.file())),
        )?;
        check_checksums(&folder.join(&self.name))
    }
}

fn write_checksums(folder: &Path, files: impl Iterator<Item = String>) -> Result<()> {
    let sums = cargo::output(Command::new("sha256sum").current_dir(folder).args(files))?;
    Ok(fs::write(folder.join(CHECKSUMS), sums)?)
}

fn check_checksums(folder: &Path) -> Result<()> {
    cargo::succeed(
        Command::new("sha256sum")
            .current_dir(folder)
            .args(["--quiet", "-c", CHECKSUMS]),
    )
}

/// Replays each server's transcripts against the shipped server, and one's with the shipped harness.
fn replay(archives: &[Archive<'_>], folder: &Path, is_quick: bool) -> Result<()> {
    for archive in archives {
        if let Some(server) = archive.package.server_name() {
            let program = format!("--program={}", archive.program_in(folder).display());
            let args = [server.to_owned(), program].into_iter();
            conformance::run(args.chain(is_quick.then(|| "--transport=http".to_owned())))?;
        }
    }
    let shipped = |binary| {
        let archive = archives.iter().find(|it| it.binary == binary);
        archive
            .map(|it| it.program_in(folder))
            .context("an archive is missing")
    };
    let mut harness = cargo::command(shipped("grove-conformance")?);
    harness.args([
        "replay",
        "servers/weft/transcripts",
        "--jobs=4",
        "--surface-args=tools --json",
        "--",
    ]);
    cargo::succeed(harness.arg(shipped("weft")?).arg("mcp-server"))
}
