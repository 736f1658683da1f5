//! `cargo xtask fuzz`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::cargo;

/// libFuzzer's instrumentation. AddressSanitizer is there because it also shows the fuzzer what
/// strings are compared with.
const RUSTFLAGS: [&str; 7] = [
    "--cfg=fuzzing",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Zsanitizer=address",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A folder or file of fuzz/src/bin, or `all` for each in turn.
    #[arg(required_unless_present = "list")]
    target: Option<String>,
    /// How long each target runs.
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// Print the targets' names.
    #[arg(long, conflicts_with = "target")]
    list: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz");
    let targets = targets(&fuzz)?;
    let run = |target: &str| run_target(&fuzz, target, options.seconds);
    match options.target.as_deref() {
        None => targets.iter().for_each(|target| println!("{target}")),
        Some("all") => targets.iter().try_for_each(|target| run(target))?,
        Some(target) => {
            let known = targets.iter().any(|it| it == target);
            ensure!(
                known,
                "no target `{target}`; there are: {}",
                targets.join(", ")
            );
            run(target)?;
        }
    }
    Ok(())
}

fn targets(fuzz: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(fuzz.join("src/bin")).context("cannot list the targets")? {
        names.extend(
            entry?
                .path()
                .file_stem()
                .map(|it| it.to_string_lossy().into_owned()),
        );
    }
    names.sort();
    Ok(names)
}

fn run_target(fuzz: &Path, target: &str, seconds: u32) -> Result<()> {
    let out = cargo::binary("fuzz", "")?;
    let [corpus, findings] = ["corpus", "findings"].map(|it| out.join(it).join(target));
    fs::create_dir_all(&corpus)?;
    fs::create_dir_all(&findings)?;
    let seeds = Some(fuzz.join("seeds").join(target)).filter(|seeds| seeds.exists());

    let mut command = cargo::command(env!("CARGO"));
    command
        .current_dir(fuzz)
        // Lets a stable compiler take `-Zsanitizer`.
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("CARGO_TARGET_DIR", &out)
        // Naming the platform keeps the flags off build scripts and macros.
        .args(["run", "--locked", "--target=host-tuple"])
        .args(["--bin", target, "--features", target, "--"])
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/", findings.display()))
        .arg("-timeout=20")
        .arg(corpus)
        .args(seeds);
    cargo::succeed(&mut command)
}
