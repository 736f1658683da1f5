//! What cargo and git know of this repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cargo;

/// A crate of ours, or a dependency.
#[derive(Deserialize)]
#[expect(missing_docs, reason = "these are the fields of `cargo metadata`")]
pub struct Package {
    pub id: String,
    pub name: String,
    pub version: String,
    pub license: Option<String>,
    pub source: Option<String>,
    pub metadata: Value,
    pub dependencies: Vec<Value>,
    publish: Option<Vec<String>>,
    manifest_path: PathBuf,
    targets: Vec<Value>,
}

impl Package {
    /// Where its manifest is.
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// The name of its program, if it has one.
    pub fn binary(&self) -> Option<&str> {
        let binary = self.targets.iter().find(|it| it["kind"][0] == "bin");
        binary?["name"].as_str()
    }

    /// The name of its folder, if it is a program in `servers/`.
    pub fn server_name(&self) -> Option<&str> {
        let below = self.folder().strip_prefix(cargo::root().join("servers"));
        self.binary().and(below.ok()?.to_str())
    }

    /// Whether it is part of a release.
    pub fn is_published(&self) -> bool {
        self.publish.is_none()
    }
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

/// Our crates.
pub fn members() -> Result<Vec<Package>> {
    Ok(metadata::<Workspace>(&["--no-deps"])?.packages)
}

/// Where cargo builds, wherever the user has put that.
pub fn target_folder() -> Result<PathBuf> {
    Ok(metadata::<Workspace>(&["--no-deps"])?.target_directory)
}

/// The output of `cargo metadata`.
pub fn metadata<T: DeserializeOwned>(args: &[&str]) -> Result<T> {
    let mut command = cargo::command(env!("CARGO"));
    command.args(["metadata", "--format-version=1"]).args(args);
    serde_json::from_str(&cargo::output(&mut command)?).context("cannot read cargo's metadata")
}

/// The path from the root and the text of each file with this extension that git does not ignore.
pub fn files(extension: &str) -> Result<Vec<(String, String)>> {
    let mut list = cargo::command("git");
    list.args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let paths = cargo::output(list.arg(format!("*.{extension}")))?;
    let read = |path: &str| {
        let text = std::fs::read_to_string(cargo::root().join(path));
        Some((path.to_owned(), text.ok()?))
    };
    Ok(paths.split_terminator('\0').filter_map(read).collect())
}
