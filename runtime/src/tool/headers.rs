//! The arguments that revision 2026-07-28 repeats in HTTP headers, for proxies to route by.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

const KEYWORD: &str = "x-mcp-header";

/// An argument whose schema has `x-mcp-header`.
#[derive(Clone)]
pub(crate) struct HeaderArgument {
    /// In lower case, as in `mcp-param-region`.
    pub(crate) header: String,
    /// A JSON pointer into the arguments.
    pub(crate) pointer: String,
}

/// Fails with what is wrong, if the schema marks an argument in a way that the protocol forbids.
pub(crate) fn header_arguments(schema: &Value) -> Result<Vec<HeaderArgument>, String> {
    let mut found = Vec::new();
    search(schema, Some(""), &mut found)?;
    Ok(found)
}

/// `pointer` is absent where the way from the root has left `properties`.
fn search(
    schema: &Value,
    pointer: Option<&str>,
    found: &mut Vec<HeaderArgument>,
) -> Result<(), String> {
    if let Some(name) = schema.get(KEYWORD) {
        let argument = marked(schema, name, pointer)?;
        if found.iter().any(|other| other.header == argument.header) {
            return Err(format!("two arguments have the `{KEYWORD}` {name}"));
        }
        found.push(argument);
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            // These hold data, in which the word means nothing.
            ("default" | "const" | "enum" | "examples", _) => {}
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(all)) => {
                for (name, member) in all.iter().filter(|(_, member)| member.is_object()) {
                    let pointer = pointer.filter(|_| keyword == "properties");
                    let step = || name.replace('~', "~0").replace('/', "~1");
                    let pointer = pointer.map(|pointer| format!("{pointer}/{}", step()));
                    search(member, pointer.as_deref(), found)?;
                }
            }
            (_, Value::Array(all)) => all.iter().try_for_each(|each| search(each, None, found))?,
            (_, value) => search(value, None, found)?,
        }
    }
    Ok(())
}

fn marked(schema: &Value, name: &Value, pointer: Option<&str>) -> Result<HeaderArgument, String> {
    let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    let is_plain = matches!(
        schema["type"].as_str(),
        Some("string" | "integer" | "boolean")
    );
    let header = name
        .as_str()
        .filter(|it| !it.is_empty() && it.bytes().all(is_token));
    let problem = match (header, pointer.filter(|pointer| !pointer.is_empty())) {
        (None, _) => "is no name of a header",
        (_, None) => "is not on a property that is reached through `properties` alone",
        _ if !is_plain => "is not on a string, an integer or a boolean",
        (Some(header), Some(pointer)) => {
            return Ok(HeaderArgument {
                header: format!("mcp-param-{}", header.to_ascii_lowercase()),
                pointer: pointer.to_owned(),
            });
        }
    };
    Err(format!("the `{KEYWORD}` {name} {problem}"))
}

/// Whether a header says this value. One that is null has no header.
pub(crate) fn says(header: Option<&str>, value: &Value) -> bool {
    match (header.map(decode), value) {
        (None, value) => value.is_null(),
        (Some(Some(text)), Value::String(value)) => text == *value,
        (Some(Some(text)), Value::Number(_) | Value::Bool(_)) => {
            let is_equal = |said: Value| {
                said == *value
                    || said.is_f64() != value.is_f64()
                        && said.as_f64().is_some()
                        && said.as_f64() == value.as_f64()
            };
            serde_json::from_str(&text).is_ok_and(is_equal)
        }
        _ => false,
    }
}

/// A header's text. What a header cannot hold travels as `=?base64?…?=`.
pub(crate) fn decode(header: &str) -> Option<Cow<'_, str>> {
    let encoded = header.strip_prefix("=?base64?");
    match encoded.and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => Some(
            String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?)
                .ok()?
                .into(),
        ),
        None => Some(header.into()),
    }
}
