//! The rebuild suite: a crate with 100 tools, on our macros and on rmcp's.
//!
//! It runs rustc as cargo's `dev` profile would, against the libraries of the release build, so
//! that no dependency has to be built a second time.

mod source;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use self::source::{EDITED_TOOL, TOOLS, Toolkit};
use crate::spread::Spread;
use crate::stdio::{Client, Link};
use crate::targets::{Target, Targets};

const EDITS: usize = 3;

pub(crate) fn run(targets: &mut Targets) -> Result<()> {
    let libraries = libraries()?;
    let ours = Crate::new(Toolkit::Ours, &libraries)?;
    let theirs = Crate::new(Toolkit::Rmcp, &libraries)?;
    let mut rounds = Vec::new();
    for edit in 0..=EDITS {
        eprintln!("rebuild: edit {edit} of {EDITS}");
        rounds.push([ours.build_seconds(edit)?, theirs.build_seconds(edit)?]);
    }
    // The first build has only filled the incremental cache.
    let mut row = |measure: &str, digits, target, figure: fn(&[f64; 2]) -> f64| {
        let figure = Spread::of(rounds[1..].iter().map(figure));
        targets.add(measure, figure, digits, target);
    };
    row("Rebuild of 100 tools, s", 1, Target::None, |[ours, _]| {
        *ours
    });
    row(
        "Rebuild of 100 tools, as a multiple of rmcp's",
        2,
        Target::AtMost(1.0),
        |[ours, theirs]| ours / theirs,
    );
    Ok(())
}

/// The optimised libraries by name, from cargo's messages, which `cargo xtask bench` has kept.
fn libraries() -> Result<HashMap<String, PathBuf>> {
    let messages = fs::read_to_string(env::current_exe()?.with_file_name("artifacts.jsonl"));
    let messages = messages.context("run this suite through `cargo xtask bench`")?;
    let library = |line: &str| {
        let artifact: Value = serde_json::from_str(line).ok()?;
        let name = artifact["target"]["name"].as_str()?.to_owned();
        let mut files = artifact["filenames"].as_array()?.iter();
        let file = files.find_map(|file| file.as_str().filter(|it| it.ends_with(".rlib")))?;
        (artifact["profile"]["opt_level"] == "3").then(|| (name, file.into()))
    };
    Ok(messages.lines().filter_map(library).collect())
}

struct Crate {
    toolkit: Toolkit,
    folder: TempDir,
    arguments: Vec<String>,
}

impl Crate {
    fn new(toolkit: Toolkit, libraries: &HashMap<String, PathBuf>) -> Result<Self> {
        let all = env::current_exe()?.with_file_name("deps");
        let mut arguments = vec![format!("-Ldependency={}", all.display())];
        for name in toolkit.dependencies() {
            let library = libraries.get(*name);
            let library = library.with_context(|| format!("{name} has not been built"))?;
            arguments.push(format!("--extern={name}={}", library.display()));
        }
        Ok(Self {
            toolkit,
            folder: tempfile::tempdir()?,
            arguments,
        })
    }

    /// Changes the body of one tool, and builds and links the program.
    fn build_seconds(&self, edit: usize) -> Result<f64> {
        let folder = self.folder.path();
        fs::write(folder.join("server.rs"), self.toolkit.source(edit))?;
        // It runs in the repository, so that rustup picks the toolchain that built the libraries.
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-Cdebuginfo=2", "-Cembed-bitcode=no"]);
        rustc.arg(format!("-Cincremental={}/cache", folder.display()));
        rustc.args(&self.arguments).arg("--out-dir").arg(folder);
        rustc.arg(folder.join("server.rs"));

        let started = Instant::now();
        let status = rustc.status().context("cannot start rustc")?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(status.success(), "{rustc:?} failed ({status})");
        self.check(edit)?;
        Ok(seconds)
    }

    fn check(&self, edit: usize) -> Result<()> {
        let folder = self.folder.path();
        let mut server = Command::new(folder.join("server"));
        server.env("HOME", folder).env_remove("XDG_STATE_HOME");
        let mut client = Client::open(server, Link::Pipes)?;
        let tool = format!("tool_{EDITED_TOOL}");
        let listed = client.list_with(&tool)?.tools;
        ensure!(listed == TOOLS, "{listed} tools were listed");
        let params = json!({"name": tool, "arguments": {"text": "acorn", "count": 2}});
        let reply = client.request("tools/call", params)?;
        let text = &reply["result"]["content"][0]["text"];
        ensure!(
            *text == format!("edit {edit}: acorn 2 None"),
            "bad reply: {reply}"
        );
        client.finish()
    }
}
