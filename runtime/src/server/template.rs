//! A resource's address, which may have variables.

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use crate::{JsonObject, Result, ResultExt};

/// `{name}` stands for one path segment, `{+name}` for any text, and `{?one,two}` for a query.
pub(super) struct Template {
    pub(super) text: &'static str,
    /// All that comes before the query.
    path: Path,
    query: Vec<&'static str>,
}

enum Path {
    Fixed(String),
    Pattern(Regex, Vec<&'static str>),
}

impl Template {
    /// The macro has checked that the braces pair up, and that a query comes last.
    pub(super) fn new(text: &'static str) -> Result<Self> {
        let (path, query) = text.split_once("{?").unwrap_or((text, ""));
        let query = query.split_terminator([',', '}']).collect();
        let mut names = Vec::new();
        let mut pattern = String::new();
        for (index, part) in path.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                pattern += &regex::escape(&normalized(part).unwrap_or_else(|| part.to_owned()));
            } else {
                names.push(part.trim_start_matches('+'));
                pattern += if part.starts_with('+') {
                    "(.+)"
                } else {
                    "([^/?#]+)"
                };
            }
        }
        let path = if names.is_empty() {
            Path::Fixed(normalized(path).unwrap_or_else(|| path.to_owned()))
        } else {
            let pattern = Regex::new(&format!("^{pattern}$"))
                .or_fail("invalid_server", format!("`{text}` is no template"))?;
            Path::Pattern(pattern, names)
        };
        Ok(Self { text, path, query })
    }

    pub(super) fn has_variables(&self) -> bool {
        matches!(self.path, Path::Pattern(..)) || !self.query.is_empty()
    }

    /// The variables' decoded values, if the address matches.
    pub(super) fn read(&self, uri: &str) -> Option<JsonObject> {
        let split = uri.split_once('?').filter(|_| !self.query.is_empty());
        let (path, query) = split.unwrap_or((uri, ""));
        let path = normalized(path).unwrap_or_else(|| path.to_owned());
        let mut variables = JsonObject::new();
        match &self.path {
            Path::Fixed(own) => (*own == path).then_some(())?,
            Path::Pattern(pattern, names) => {
                let values = pattern.captures(&path)?;
                for (name, value) in names.iter().zip(values.iter().skip(1)) {
                    variables.insert((*name).to_owned(), decoded(value?.as_str())?.into());
                }
            }
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            // To ignore a misspelt or repeated filter would give another resource than was meant.
            let name = decoded(name).filter(|name| self.query.contains(&name.as_str()))?;
            if variables
                .insert(name, Value::from(decoded(value)?))
                .is_some()
            {
                return None;
            }
        }
        Some(variables)
    }
}

fn decoded(text: &str) -> Option<String> {
    Some(percent_decode_str(text).decode_utf8().ok()?.into_owned())
}

/// Decodes what a client has to encode although it separates nothing, such as a space or a letter
/// outside ASCII. Gives `None` if that is not UTF-8.
fn normalized(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let hex = piece
            .get(..2)
            .filter(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) if !byte.is_ascii() || b" \"<>\\^`|".contains(&byte) => bytes.push(byte),
            Some(byte) => bytes.extend(format!("%{byte:02X}").bytes()),
            None => bytes.push(b'%'),
        }
        bytes.extend(piece.bytes().skip(hex.map_or(0, str::len)));
    }
    String::from_utf8(bytes).ok()
}
