//! The headers in which revision 2026-07-28 repeats parts of a request.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::RemoteTool;

/// For each tool, the arguments that its schema marks with `x-mcp-header`.
pub(super) struct Mirrored(HashMap<String, Vec<Argument>>);

struct Argument {
    header: String,
    pointer: String,
}

impl Mirrored {
    pub(super) fn of(tools: &[RemoteTool]) -> Self {
        let marked = |tool: &RemoteTool| marked(&tool.as_json()["inputSchema"], "");
        Self(
            tools
                .iter()
                .map(|tool| (tool.name().to_owned(), marked(tool)))
                .collect(),
        )
    }
}

pub(super) fn of(request: &Value, mirrored: Option<&Mirrored>) -> Vec<(String, String)> {
    let (method, params) = (&request["method"], &request["params"]);
    let mut headers = vec![("mcp-method", method)];
    match method.as_str() {
        Some("tools/call" | "prompts/get") => headers.push(("mcp-name", &params["name"])),
        Some("resources/read") => headers.push(("mcp-name", &params["uri"])),
        _ => {}
    }
    let tool = params["name"].as_str().filter(|_| method == "tools/call");
    let arguments = tool.and_then(|tool| mirrored?.0.get(tool));
    headers.extend(arguments.into_iter().flatten().filter_map(|argument| {
        let value = params["arguments"].pointer(&argument.pointer)?;
        Some((argument.header.as_str(), value))
    }));
    let spelt = |(name, value): (&str, &Value)| Some((name.to_owned(), spell(value)?));
    headers.into_iter().filter_map(spelt).collect()
}

fn marked(schema: &Value, pointer: &str) -> Vec<Argument> {
    let mut found = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        found.extend(marked(property, &pointer));
        if let Some(header) = property["x-mcp-header"].as_str() {
            let header = format!("mcp-param-{header}");
            found.push(Argument { header, pointer });
        }
    }
    found
}

fn spell(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text,
        Value::Bool(_) | Value::Number(_) => return Some(value.to_string()),
        _ => return None,
    };
    let is_safe = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    Some(if is_safe {
        text.clone()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
}
