//! A resource's address, which may have variables.

use percent_encoding::percent_decode_str;
use regex::Regex;

use crate::{JsonObject, Result, ResultExt};

/// `{name}` stands for one path segment, and `{+name}` for any text.
pub(super) struct Template {
    pub(super) text: &'static str,
    names: Vec<&'static str>,
    /// Absent if there are no variables.
    pattern: Option<Regex>,
}

impl Template {
    /// The macro has checked that the braces pair up.
    pub(super) fn new(text: &'static str) -> Result<Self> {
        let mut names = Vec::new();
        let mut pattern = String::new();
        for (index, part) in text.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                pattern += &regex::escape(part);
            } else {
                names.push(part.trim_start_matches('+'));
                pattern += if part.starts_with('+') {
                    "(.+)"
                } else {
                    "([^/?#]+)"
                };
            }
        }
        let pattern = (!names.is_empty()).then(|| Regex::new(&format!("^{pattern}$")));
        let pattern = pattern
            .transpose()
            .or_fail("invalid_server", format!("`{text}` is no template"))?;
        Ok(Self {
            text,
            names,
            pattern,
        })
    }

    pub(super) fn has_variables(&self) -> bool {
        self.pattern.is_some()
    }

    /// The variables' decoded values, if the address matches.
    pub(super) fn read(&self, uri: &str) -> Option<JsonObject> {
        let Some(pattern) = &self.pattern else {
            return (uri == self.text).then(JsonObject::new);
        };
        let values = pattern.captures(uri)?;
        let pairs = self
            .names
            .iter()
            .zip(values.iter().skip(1))
            .map(|(name, value)| {
                let value = percent_decode_str(value?.as_str()).decode_utf8().ok()?;
                Some(((*name).to_owned(), value.into()))
            });
        pairs.collect()
    }
}
