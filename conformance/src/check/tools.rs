//! The tool list, and mistaken calls. Only this module calls a tool, and only a [`ReadOnly`] one.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::client::{Halt, gist};
use super::probe::Probe;
use super::{Severity, negotiation, schema};

const MAX_PAGES: usize = 1_000;

pub(super) fn check_list(probe: &mut Probe) -> Result<(), Halt> {
    let tools = list(probe)?;
    probe.subject = "tool definitions";
    for (severity, detail) in schema::review(&tools, probe.client.revision) {
        probe.note(severity, detail);
    }
    Ok(())
}

pub(super) fn check_mistakes(probe: &mut Probe) -> Result<(), Halt> {
    let tools = list(probe)?;
    let read_only = ReadOnly::among(&tools);
    let Some(first) = read_only.first() else {
        probe.note(Severity::Skipped, "no tool is marked read-only");
        return Ok(());
    };
    let typed = (read_only.iter()).find_map(|tool| Some((tool, tool.required_scalar()?)));
    if typed.is_none() {
        let detail = "no read-only tool requires a string, a number or a boolean";
        probe.note(Severity::Skipped, detail);
    }
    misspelt_tool(probe, first, &tools)?;
    if let Some((tool, argument)) = typed {
        probe.subject = "a wrong argument type";
        let response = tool.call(probe, json!({argument: {"wrong": ["type"]}}))?;
        expect_named(probe, &response, tool, argument);

        probe.subject = "a misspelt argument";
        let misspelt = format!("{argument}qq");
        let response = tool.call(probe, json!({&misspelt: "x"}))?;
        expect_named(probe, &response, tool, &misspelt);
    }
    Ok(())
}

/// Opens the connection and reads every page. A server that declares no tools has none.
fn list(probe: &mut Probe) -> Result<Vec<Value>, Halt> {
    let (mut tools, mut params) = (Vec::new(), json!({}));
    if probe.client.open()?["result"]["capabilities"]["tools"].is_null() {
        return Ok(tools);
    }
    for _ in 0..MAX_PAGES {
        let response = probe.client.request("tools/list", params)?;
        let result = &response["result"];
        let Some(page) = result["tools"].as_array() else {
            let got = gist(&response);
            return Err(Halt::Unusable(format!(
                "`tools/list` needs a `tools` array, but got {got}"
            )));
        };
        if tools.is_empty() && probe.client.revision.is_modern() {
            negotiation::check_cacheable(probe, "tools/list", result);
        }
        tools.extend_from_slice(page);
        match result["nextCursor"].as_str() {
            Some(cursor) => params = json!({"cursor": cursor}),
            None => return Ok(tools),
        }
    }
    Err(Halt::Unusable(format!(
        "`tools/list` has no end after {MAX_PAGES} pages"
    )))
}

/// A tool that its server marks read-only.
struct ReadOnly<'a> {
    name: &'a str,
    input: &'a Value,
}

impl<'a> ReadOnly<'a> {
    /// A name that is listed twice counts only if both are read-only.
    fn among(tools: &'a [Value]) -> Vec<Self> {
        let others = (tools.iter()).filter(|tool| tool["annotations"]["readOnlyHint"] != true);
        let others: HashSet<_> = others.filter_map(|tool| tool["name"].as_str()).collect();
        let read_only = |tool: &'a Value| {
            let name = tool["name"].as_str().filter(|it| !others.contains(it))?;
            let input = &tool["inputSchema"];
            Some(Self { name, input })
        };
        tools.iter().filter_map(read_only).collect()
    }

    fn required_scalar(&self) -> Option<&'a str> {
        let required = self.input["required"].as_array()?;
        required.iter().filter_map(Value::as_str).find(|&name| {
            let kind = self.input["properties"][name]["type"].as_str();
            matches!(kind, Some("string" | "integer" | "number" | "boolean"))
        })
    }

    fn call(&self, probe: &mut Probe, arguments: Value) -> Result<Value, Halt> {
        let params = json!({"name": self.name, "arguments": arguments});
        probe.client.request("tools/call", params)
    }
}

fn misspelt_tool(probe: &mut Probe, tool: &ReadOnly, listed: &[Value]) -> Result<(), Halt> {
    probe.subject = "a misspelt tool";
    // The slip is inside the name, so that an error that only quotes it suggests nothing.
    let mut name = tool.name.to_owned();
    let last = name.char_indices().last().map_or(0, |(index, _)| index);
    name.insert(last, 'q');
    while listed.iter().any(|other| other["name"] == name) {
        name.insert(last, 'q');
    }
    let params = json!({"name": name, "arguments": {}});
    let response = probe.client.request("tools/call", params)?;
    let got = gist(&response);
    if !is_failure(&response) {
        probe.broken(format!(
            "`{name}` is not listed, yet a call of it succeeded"
        ));
    } else if response["error"]["code"] != -32602 {
        probe.advise(format!("got {got}; answer with error -32602"));
    } else if !response["error"].to_string().contains(tool.name) {
        probe.advise(format!("got {got}; name the nearest tool, `{}`", tool.name));
    }
    Ok(())
}

fn expect_named(probe: &mut Probe, response: &Value, tool: &ReadOnly, argument: &str) {
    let (name, got) = (tool.name, gist(response));
    let blocks = response["result"]["content"]
        .as_array()
        .into_iter()
        .flatten();
    let mut texts = blocks.filter_map(|block| block["text"].as_str());
    if !is_failure(response) {
        probe.advise(format!(
            "`{name}` accepted a bad `{argument}`; validate arguments"
        ));
    } else if response.get("error").is_some() {
        probe.advise(format!(
            "got {got}; an `isError` result lets the model correct itself"
        ));
    } else if !texts.any(|text| text.contains(argument)) {
        probe.advise(format!("the failure of `{name}` should name `{argument}`"));
    }
}

fn is_failure(response: &Value) -> bool {
    response.get("error").is_some() || response["result"]["isError"] == true
}
