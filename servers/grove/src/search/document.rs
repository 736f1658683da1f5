//! Reads the repository's settings files. Errors give the place, and never quote the line.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::Path;

use grove_mcp::{Error, Result};
use serde::de::DeserializeOwned;

const MAX_BYTES: u64 = 1 << 20;

/// The file without its byte-order mark, or `None` if there is no regular file at `path`.
#[expect(clippy::disallowed_methods, reason = "the back end for settings files")]
pub(crate) fn text(path: &Path) -> Result<Option<String>> {
    match path.symlink_metadata() {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(e) => Err(invalid(path, e)),
        Ok(file) if !file.is_file() => Ok(None),
        Ok(file) if file.len() > MAX_BYTES => Err(invalid(path, "it is larger than 1 MiB")),
        Ok(_) => {
            let bytes = std::fs::read(path).map_err(|e| invalid(path, e))?;
            let text = decode(bytes)
                .map_err(|line| invalid(path, format_args!("it is not UTF-8 at line {line}")))?;
            Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
        }
    }
}

pub(crate) fn json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |text: String| serde_json::from_str(&text).map_err(|e| invalid(path, e));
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
            let line = line_at(text.as_bytes(), e.span().map_or(0, |span| span.start));
            invalid(path, format_args!("{} at line {line}", e.message()))
        })
    };
    text(path)?.map(parse).transpose()
}

/// The text, or the first line that is not UTF-8.
pub(crate) fn decode(bytes: Vec<u8>) -> std::result::Result<String, usize> {
    String::from_utf8(bytes).map_err(|e| line_at(e.as_bytes(), e.utf8_error().valid_up_to()))
}

pub(crate) fn line_at(bytes: &[u8], offset: usize) -> usize {
    1 + bytes
        .iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
}

pub(crate) fn invalid(path: &Path, problem: impl Display) -> Error {
    let message = format!("Cannot read {}: {problem}", path.display());
    Error::new("invalid_file", message)
}
