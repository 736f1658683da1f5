//! The files that describe a workspace and its packages.

use std::collections::BTreeMap;
use std::path::Path;

use grove_mcp::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use crate::search::document::{self, invalid};

/// What matters here of a `package.json`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Manifest {
    pub(super) name: Option<String>,
    pub(super) package_manager: Option<String>,
    workspaces: Option<Workspaces>,
    scripts: Option<BTreeMap<String, Value>>,
    dependencies: Option<BTreeMap<String, IgnoredAny>>,
    dev_dependencies: Option<BTreeMap<String, IgnoredAny>>,
    optional_dependencies: Option<BTreeMap<String, IgnoredAny>>,
    peer_dependencies: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`workspaces` is not a list of globs")]
enum Workspaces {
    List(Vec<String>),
    Table {
        #[serde(default)]
        packages: Vec<String>,
    },
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        document::json(&folder.join("package.json"))
    }

    pub(super) fn has_script(&self, name: &str) -> bool {
        let script = self.scripts.as_ref().and_then(|scripts| scripts.get(name));
        script.is_some_and(Value::is_string)
    }

    pub(super) fn dependencies(&self) -> impl Iterator<Item = &String> {
        let tables = [
            &self.dependencies,
            &self.dev_dependencies,
            &self.optional_dependencies,
            &self.peer_dependencies,
        ];
        tables.into_iter().flatten().flat_map(BTreeMap::keys)
    }
}

/// The globs of the workspace whose root is `folder`, if it is one.
pub(super) fn workspace_globs(folder: &Path) -> Result<Option<Vec<String>>> {
    let path = folder.join("pnpm-workspace.yaml");
    if let Some(text) = document::text(&path)? {
        return pnpm_globs(&path, &text).map(Some);
    }
    let workspaces = Manifest::read(folder)?.and_then(|manifest| manifest.workspaces);
    Ok(workspaces.map(|(Workspaces::List(packages) | Workspaces::Table { packages })| packages))
}

fn pnpm_globs(path: &Path, text: &str) -> Result<Vec<String>> {
    let documents = YamlLoader::load_from_str(text).map_err(|e| invalid(path, e))?;
    let globs = match documents.first().map(|settings| &settings["packages"]) {
        None | Some(Yaml::BadValue | Yaml::Null) => Some(Vec::new()),
        Some(Yaml::Array(globs)) => globs.iter().cloned().map(Yaml::into_string).collect(),
        Some(_) => None,
    };
    globs.ok_or_else(|| invalid(path, "`packages` is not a list of globs"))
}

/// What matters here of a `pyproject.toml`.
#[derive(Deserialize)]
pub(super) struct PyProject {
    project: Option<Project>,
}

#[derive(Deserialize)]
struct Project {
    name: Option<String>,
}

impl PyProject {
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        document::toml(&folder.join("pyproject.toml"))
    }

    pub(super) fn name(self) -> Option<String> {
        self.project?.name
    }
}
