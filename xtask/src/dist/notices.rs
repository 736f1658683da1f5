//! The licences of the crates that a program is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use xtask::workspace::{self, Package};

const FILE_NAMES: [&str; 5] = ["copying", "copyright", "licen", "notice", "unlicense"];
/// A crate that bundles a C library has that one's licence some way down.
const MAX_DEPTH: usize = 3;

#[derive(Deserialize)]
pub(super) struct Dependencies {
    packages: Vec<Package>,
    resolve: Value,
}

impl Dependencies {
    pub(super) fn load(host: &str) -> Result<Self> {
        workspace::metadata(&["--locked", "--filter-platform", host])
    }

    /// Lists the crates, then each distinct text with the crates that ship it.
    pub(super) fn notices(&self, program: &Package) -> Result<String> {
        let mut notices =
            "This program holds Rust's standard library (MIT OR Apache-2.0), and may \
            hold SQLite (in the public domain) and code from these crates.\n\n"
                .to_owned();
        let mut holders = BTreeMap::<String, BTreeSet<&str>>::new();
        let linked = self.linked_into(program);
        let is_linked = |it: &&Package| it.source.is_some() && linked.contains(&*it.id);
        for package in self.packages.iter().filter(is_linked) {
            let Package { name, version, .. } = package;
            let license = package.license.as_ref();
            let license = license.with_context(|| format!("{name} names no licence"))?;
            notices += &format!("{name} {version}: {license}\n");
            for file in licence_files(package.folder(), 0)? {
                let text = String::from_utf8_lossy(&fs::read(file)?).trim().to_owned();
                holders.entry(text).or_default().insert(name);
            }
        }
        for (text, names) in holders {
            let (rule, names) = ("=".repeat(80), Vec::from_iter(names).join(", "));
            notices += &format!("\n{rule}\n{names}\n{rule}\n\n{text}\n");
        }
        Ok(notices)
    }

    fn linked_into<'a>(&'a self, program: &'a Package) -> BTreeSet<&'a str> {
        let items = |value: &'a Value| value.as_array().into_iter().flatten();
        let (mut linked, mut pending) = (BTreeSet::new(), vec![program.id.as_str()]);
        while let Some(id) = pending.pop() {
            let node = items(&self.resolve["nodes"]).find(|node| node["id"] == id);
            let edges = node.into_iter().flat_map(|node| items(&node["deps"]));
            let normal =
                edges.filter(|edge| items(&edge["dep_kinds"]).any(|it| it["kind"].is_null()));
            pending.extend(
                normal
                    .filter_map(|edge| edge["pkg"].as_str())
                    .filter(|id| linked.insert(*id)),
            );
        }
        linked
    }
}

fn licence_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if entry.file_type()?.is_dir() {
            if depth < MAX_DEPTH && name != "tests" {
                files.extend(licence_files(&entry.path(), depth + 1)?);
            }
        } else if FILE_NAMES.iter().any(|it| name.starts_with(it)) && !name.ends_with(".rs") {
            files.push(entry.path());
        }
    }
    Ok(files)
}
