//! Text, its marks, and the nodes that stand within a line.

use grove_mcp::Value;
use jiff::Timestamp;

use super::kind;

pub(super) fn is_inline(node: &Value) -> bool {
    node["text"].is_string()
        || matches!(
            kind(node),
            "hardBreak"
                | "mention"
                | "emoji"
                | "status"
                | "date"
                | "inlineCard"
                | "mediaInline"
                | "inlineExtension"
                | "placeholder"
        )
}

pub(super) fn inlines(nodes: &[Value]) -> String {
    nodes.iter().map(inline).collect()
}

pub(super) fn inline(node: &Value) -> String {
    let attributes = &node["attrs"];
    let first_of = |names: &[&str]| {
        let mut values = names.iter().flat_map(|name| attributes[name].as_str());
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    match kind(node) {
        "hardBreak" => "\n".to_owned(),
        "mention" => format!("@{}", first_of(&["text", "id"]).trim_start_matches('@')),
        "emoji" => first_of(&["text", "shortName"]).to_owned(),
        "status" | "extension" | "inlineExtension" => {
            format!("[{}]", first_of(&["text", "extensionKey"]))
        }
        "date" => {
            let raw = attributes["timestamp"].to_string().replace('"', "");
            let time = raw
                .parse()
                .ok()
                .and_then(|it| Timestamp::from_millisecond(it).ok());
            time.map_or(raw, |time| time.strftime("%F").to_string())
        }
        "inlineCard" | "blockCard" | "embedCard" => {
            let url = attributes["url"]
                .as_str()
                .or(attributes["data"]["url"].as_str());
            url.map(|url| format!("<{}>", target(url)))
                .unwrap_or_default()
        }
        "media" | "mediaInline" => match attributes["url"].as_str() {
            Some(url) => format!("![{}]({})", first_of(&["alt"]), target(url)),
            None => format!("[attachment: {}]", first_of(&["alt", "id"])),
        },
        _ => marked(node),
    }
}

fn marked(node: &Value) -> String {
    let whole = node["text"].as_str().unwrap_or_default();
    let marks = node["marks"].as_array().map_or(&[][..], Vec::as_slice);
    let mark = |name| marks.iter().find(|mark| kind(mark) == name);
    // Markdown takes no emphasis that begins or ends with a space.
    let (before, rest) = whole.split_at(whole.len() - whole.trim_start().len());
    let (core, after) = rest.split_at(rest.trim_end().len());
    if core.is_empty() {
        return whole.to_owned();
    }
    let mut text = if mark("code").is_some() {
        let (ticks, gap) = (
            backticks(core, 1),
            if core.contains('`') { " " } else { "" },
        );
        format!("{ticks}{gap}{core}{gap}{ticks}")
    } else {
        core.to_owned()
    };
    for (name, delimiter) in [("em", "*"), ("strong", "**"), ("strike", "~~")] {
        if mark(name).is_some() {
            text = format!("{delimiter}{text}{delimiter}");
        }
    }
    if let Some(url) = mark("link").and_then(|link| link["attrs"]["href"].as_str()) {
        text = format!("[{text}]({})", target(url));
    }
    format!("{before}{text}{after}")
}

/// More backticks than any run of them in `code`.
pub(super) fn backticks(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or_default() + 1))
}

fn target(url: &str) -> String {
    url.replace(' ', "%20")
        .replace('(', "%28")
        .replace(')', "%29")
}
