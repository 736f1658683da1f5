//! Reads the repository's settings files. Errors give the place, and never quote the line.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use grove_mcp::{Error, Result};
use grove_mcp_common::text_file::{self, line_at};
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 1 << 20;

/// The file without its byte-order mark, or `None` if there is no regular file at `path`.
#[expect(clippy::disallowed_methods, reason = "the back end for settings files")]
pub(crate) fn text(path: &Path) -> Result<Option<String>> {
    match path.symlink_metadata() {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(e) => Err(invalid(path, e)),
        Ok(file) if !file.is_file() => Ok(None),
        Ok(_) => text_file::read(path, MAX_BYTES)
            .map(Some)
            .map_err(|e| invalid(path, e)),
    }
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |text: String| {
        serde_json::from_str(&text).map_err(|e| invalid(path, text_file::json_problem(&text, &e)))
    };
    text(path)?.map(parse).transpose()
}

/// JSON with comments and trailing commas.
pub(crate) fn jsonc<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let options = jsonc_parser::ParseOptions::default();
    let parse = |text: String| {
        jsonc_parser::parse_to_serde_value(&text, &options).map_err(|e| invalid(path, e))
    };
    text(path)?.map(parse).transpose()
}

pub(crate) fn toml<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |text: String| {
        toml::from_str(&text).map_err(|e| {
            let line = line_at(&text, e.span().map_or(0, |span| span.start));
            invalid(path, format_args!("{} at line {line}", e.message()))
        })
    };
    text(path)?.map(parse).transpose()
}

pub(crate) fn invalid(path: &Path, problem: impl Display) -> Error {
    let message = format!("Cannot read {}: {problem}", path.display());
    Error::new("invalid_file", message)
}
