//! The wrangler configuration that governs a folder, as far as it says where local data is.

use std::path::{Path, PathBuf};

use grove_mcp::{Error, Result, Value};

use super::local::Kind;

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
        let settings = read(&file)?;
        file.pop();
        Ok(Self {
            folder: file,
            settings,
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

#[expect(clippy::disallowed_methods, reason = "the back end for local state")]
fn read(file: &Path) -> Result<Value> {
    let invalid = |problem| Error::new("invalid_config", format!("{}{problem}", file.display()));
    let text = std::fs::read_to_string(file).map_err(|e| invalid(format!(": {e}")))?;
    let text = text.trim_start_matches('\u{feff}');
    if file.ends_with("wrangler.toml") {
        // The parser's own report quotes the line, which can hold a secret.
        toml::from_str(text).map_err(|e| {
            let before = text.bytes().take(e.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            invalid(format!(", line {line}: {}", e.message()))
        })
    } else {
        jsonc_parser::parse_to_serde_value(text, &Default::default())
            .map_err(|e| invalid(format!(": {e}")))
    }
}
