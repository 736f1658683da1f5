//! A page for each server, from what it says of its own tools.

use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use xtask::{cargo, workspace};

pub(super) fn pages() -> Result<Vec<(String, String)>> {
    let mut pages = Vec::new();
    for package in workspace::members()? {
        if let (Some(name), Some(binary)) = (package.server_name(), package.binary()) {
            pages.push((
                format!("docs/tools/{name}.md"),
                page(name, &listing(binary)?),
            ));
        }
    }
    Ok(pages)
}

/// With none of the user's settings.
fn listing(binary: &str) -> Result<Value> {
    let empty = tempfile::tempdir()?;
    let mut command = Command::new(cargo::binary("debug", binary)?);
    command
        .env_clear()
        .env("HOME", empty.path())
        .current_dir(&empty);
    Ok(serde_json::from_str(&cargo::output(
        command.args(["tools", "--json"]),
    )?)?)
}

fn page(name: &str, listing: &Value) -> String {
    let mut page = format!(
        "# The tools of {name}\n\n`cargo xtask codegen` writes this page from the server's own \
         list. [Its manual](../{name}.md) has the settings and the limits, and `tools --json` \
         prints the whole schemas.\n"
    );
    page.extend(items(&listing["tools"]).iter().map(section));
    page
}

fn section(tool: &Value) -> String {
    let [name, tier, rule, description] =
        ["name", "tier", "rule", "description"].map(|it| text(&tool[it]));
    let mut section =
        format!("\n## `{name}`\n\n{description}\n\nTier `{tier}`, by default `{rule}`.");
    if tool["annotations"]["destructiveHint"] == true {
        section += " Destructive.";
    }
    if let scopes @ [_, ..] = items(&tool["scopes"]) {
        section += &format!(
            " Needs the scope {}.",
            in_code(scopes.iter().map(text), " and ")
        );
    }
    if let Some(fields) = tool["outputSchema"]["properties"].as_object() {
        section += &format!(
            " Returns {}.",
            in_code(fields.keys().map(String::as_str), ", ")
        );
    }
    match rows("", &tool["inputSchema"]) {
        rows if rows.is_empty() => section + "\n",
        rows => format!("{section}\n\n| Argument | Type | Meaning |\n|---|---|---|\n{rows}"),
    }
}

fn rows(prefix: &str, object: &Value) -> String {
    let row = |(name, schema): (&String, &Value)| {
        let is_required = items(&object["required"]).iter().any(|it| it == name);
        let need = match schema.get("default").filter(|it| !it.is_null()) {
            Some(default) => format!(", default `{default}`"),
            None if is_required => ", required".to_owned(),
            None => String::new(),
        };
        let meaning = text(&schema["description"])
            .replace('\n', " ")
            .replace('|', "\\|");
        let path = format!("{prefix}{name}");
        let row = format!("| `{path}` | {}{need} | {meaning} |\n", kind(schema));
        row + &rows(&format!("{path}."), schema) + &rows(&format!("{path}[]."), &schema["items"])
    };
    object["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(row)
        .collect()
}

fn kind(schema: &Value) -> String {
    if let choices @ [_, ..] = items(&schema["enum"]) {
        return in_code(choices.iter().map(text), ", ");
    }
    if let branches @ [_, ..] = items(&schema["anyOf"]) {
        return Vec::from_iter(branches.iter().map(kind)).join(" or ");
    }
    match schema["type"].as_str() {
        Some("array") => format!("list of {}", kind(&schema["items"])),
        name => name.unwrap_or("any").to_owned(),
    }
}

fn in_code<'a>(words: impl Iterator<Item = &'a str>, separator: &str) -> String {
    Vec::from_iter(words.map(|word| format!("`{word}`"))).join(separator)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
