//! Atlassian's document format as Markdown. The JSON parser has bounded its depth.

mod inline;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use grove_mcp::Value;

use self::inline::{backticks, inline, inlines, is_inline};

const MAX_SPAN: u64 = 50;

/// A string, which is what Data Center sends, stays as it is.
pub fn to_markdown(document: &Value) -> String {
    document
        .as_str()
        .map_or_else(|| block(document), str::to_owned)
}

fn block(node: &Value) -> String {
    let attribute = |name: &str| node["attrs"][name].as_str().unwrap_or_default();
    match kind(node) {
        "heading" => {
            let level = node["attrs"]["level"].as_u64().unwrap_or(1).clamp(1, 6);
            let text = blocks(node).replace('\n', " ");
            format!("{} {text}", "#".repeat(level as usize))
        }
        "rule" => "---".to_owned(),
        "blockquote" => prefixed(&blocks(node), "> ", "> "),
        "panel" => prefixed(&labelled(attribute("panelType"), node), "> ", "> "),
        "expand" | "nestedExpand" => labelled(attribute("title"), node),
        "bulletList" | "orderedList" | "taskList" | "decisionList" => list(node),
        "codeBlock" => {
            let code = String::from_iter(children(node).iter().flat_map(|it| it["text"].as_str()));
            let fence = backticks(&code, 3);
            let language = attribute("language").replace(['`', '\n'], "");
            format!("{fence}{language}\n{code}\n{fence}")
        }
        "table" => table(node),
        "media" | "blockCard" | "embedCard" | "extension" => inline(node),
        _ => blocks(node),
    }
}

/// A node's children, with each run of inline ones as a paragraph.
fn blocks(node: &Value) -> String {
    let mut text = String::new();
    for run in children(node).chunk_by(|a, b| is_inline(a) && is_inline(b)) {
        let part = if is_inline(&run[0]) {
            inlines(run)
        } else {
            block(&run[0])
        };
        let is_sublist = kind(node) == "listItem" && kind(&run[0]) == "bulletList";
        if !text.is_empty() && !part.is_empty() {
            text += if is_sublist { "\n" } else { "\n\n" };
        }
        text += &part;
    }
    text
}

fn list(node: &Value) -> String {
    let first = node["attrs"]["order"].as_u64().unwrap_or(1);
    let item = |(item, index): (&Value, u64)| {
        let marker = match (kind(node), kind(item), item["attrs"]["state"].as_str()) {
            // A list of tasks holds its sublists itself.
            (_, "taskList", _) => return prefixed(&list(item), "  ", "  "),
            ("taskList", _, Some("DONE")) => return prefixed(&blocks(item), "- [x] ", "  "),
            ("taskList", ..) => return prefixed(&blocks(item), "- [ ] ", "  "),
            ("orderedList", ..) => format!("{}. ", first.saturating_add(index)),
            _ => "- ".to_owned(),
        };
        prefixed(&blocks(item), &marker, &" ".repeat(marker.len()))
    };
    Vec::from_iter(children(node).iter().zip(0..).map(item)).join("\n")
}

/// A cell that spans leaves empty ones, so that the others stay in their columns.
fn table(node: &Value) -> String {
    let mut spanned_until = HashMap::new();
    let mut rows = Vec::new();
    for (row, number) in children(node).iter().zip(0_u64..) {
        let mut cells = Vec::new();
        for cell in children(row) {
            while spanned_until
                .get(&cells.len())
                .is_some_and(|&end| number < end)
            {
                cells.push(String::new());
            }
            let span = |name: &str| cell["attrs"][name].as_u64().unwrap_or(1).clamp(1, MAX_SPAN);
            let mut text = blocks(cell).replace("\n\n", " ").replace('\n', " ");
            for _ in 0..span("colspan") {
                spanned_until.insert(cells.len(), number + span("rowspan"));
                cells.push(std::mem::take(&mut text).replace('|', r"\|"));
            }
        }
        rows.push(cells);
    }
    let Some(columns @ 1..) = rows.iter().map(Vec::len).max() else {
        return String::new();
    };
    rows[0].resize(columns, String::new());
    rows.insert(1, vec!["---".to_owned(); columns]);
    Vec::from_iter(rows.iter().map(|row| format!("| {} |", row.join(" | ")))).join("\n")
}

fn labelled(label: &str, node: &Value) -> String {
    match label.trim() {
        "" => blocks(node),
        label => format!("**{label}**\n\n{}", blocks(node)),
    }
}

fn prefixed(text: &str, first: &str, rest: &str) -> String {
    let prefixes = [first].into_iter().chain(std::iter::repeat(rest));
    let lines = text
        .split('\n')
        .zip(prefixes)
        .map(|(line, prefix)| match line {
            "" => prefix.trim_end().to_owned(),
            _ => format!("{prefix}{line}"),
        });
    Vec::from_iter(lines).join("\n")
}

fn kind(node: &Value) -> &str {
    node["type"].as_str().unwrap_or_default()
}

fn children(node: &Value) -> &[Value] {
    node["content"].as_array().map_or(&[], Vec::as_slice)
}
