//! The wrangler configuration that governs a folder, as far as it says where local data is.

use std::path::{Path, PathBuf};

use grove_mcp::{Result, Value};

use super::local::Kind;
use crate::document;

/// wrangler looks for each of these all the way up before it tries the next.
const FILE_NAMES: [&str; 3] = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

pub(super) struct Project {
    folder: PathBuf,
    settings: Value,
}

impl Project {
    /// The project that holds `folder`. With no configuration, that is the folder itself.
    pub(super) fn around(folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder)?;
        let nearest = |name| {
            folder
                .ancestors()
                .map(|it| it.join(name))
                .find(|it| it.is_file())
        };
        let Some(mut file) = FILE_NAMES.into_iter().find_map(nearest) else {
            let settings = Value::Null;
            return Ok(Self { folder, settings });
        };
        let settings = if file.ends_with("wrangler.toml") {
            document::toml(&file)?
        } else {
            document::jsonc(&file)?
        };
        file.pop();
        Ok(Self {
            folder: file,
            settings: settings.unwrap_or_default(),
        })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The ids under which wrangler may keep the resource that has one of `names`.
    pub(super) fn ids(&self, kind: &Kind, names: &[String]) -> impl Iterator<Item = &str> {
        let entries = self.settings[kind.section].as_array().into_iter().flatten();
        let is_named = |value: &Value| names.iter().any(|name| value == name);
        entries
            .filter(move |entry| kind.name_keys.iter().any(|key| is_named(&entry[key])))
            .flat_map(|entry| kind.id_keys.iter().filter_map(|key| entry[key].as_str()))
    }
}
