use grove_mcp::{Value, json};

fn node(kind: &str, attributes: Value, content: &[Value]) -> Value {
    json!({"type": kind, "attrs": attributes, "content": content})
}

fn plain(kind: &str, content: &[Value]) -> Value {
    node(kind, json!({}), content)
}

fn text(text: &str, marks: &[&str]) -> Value {
    let mark = |kind| json!({"type": kind, "attrs": {"href": "https://a.example/(b)"}});
    json!({"type": "text", "text": text, "marks": Vec::from_iter(marks.iter().map(mark))})
}

fn paragraph(words: &str) -> Value {
    plain("paragraph", &[text(words, &[])])
}

#[track_caller]
fn check(content: &[Value], expected: &str) {
    assert_eq!(super::to_markdown(&plain("doc", content)), expected);
}

#[test]
fn marks_and_inline_nodes() {
    let line = [
        text("bold ", &["strong", "underline"]),
        text("a`b", &["link", "code"]),
        plain("hardBreak", &[]),
        node("mention", json!({"id": "7", "text": "@Ada"}), &[]),
        node("emoji", json!({"shortName": ":oak:"}), &[]),
        node("date", json!({"timestamp": "86400000"}), &[]),
        node("inlineCard", json!({"url": "https://a.example"}), &[]),
    ];
    let expected = "**bold** [`` a`b ``](https://a.example/%28b%29)\n\
        @Ada:oak:1970-01-02<https://a.example>";
    check(&[plain("paragraph", &line)], expected);
}

#[test]
fn lists_nest_and_count_from_their_order() {
    let inner = plain("bulletList", &[plain("listItem", &[paragraph("leaf")])]);
    let items = [
        plain("listItem", &[paragraph("oak"), inner]),
        plain("listItem", &[paragraph("elm")]),
    ];
    check(
        &[node("orderedList", json!({"order": 9}), &items)],
        "9. oak\n   - leaf\n10. elm",
    );

    let task = |state, words| node("taskItem", json!({"state": state}), &[text(words, &[])]);
    let tasks = [
        task("DONE", "dig"),
        plain("taskList", &[task("TODO", "sow")]),
    ];
    check(&[plain("taskList", &tasks)], "- [x] dig\n  - [ ] sow");
}

#[test]
fn blocks_keep_their_text_even_if_they_are_unknown() {
    let content = [
        node("heading", json!({"level": 2}), &[text("Oak", &[])]),
        node(
            "codeBlock",
            json!({"language": "md"}),
            &[text("```\na", &[])],
        ),
        node(
            "panel",
            json!({"panelType": "warning"}),
            &[paragraph("Frost")],
        ),
        plain("novelty", &[paragraph("kept")]),
        plain(
            "mediaSingle",
            &[node("media", json!({"id": "1", "alt": "a.png"}), &[])],
        ),
    ];
    let expected = "## Oak\n\n````md\n```\na\n````\n\n> **warning**\n>\n> Frost\n\nkept\n\n\
        [attachment: a.png]";
    check(&content, expected);
}

#[test]
fn cells_stay_in_their_columns() {
    let cell = |spans, words| node("tableCell", spans, &[paragraph(words)]);
    let rows = [
        plain("tableRow", &[cell(json!({"colspan": 2}), "a|b")]),
        plain(
            "tableRow",
            &[cell(json!({"rowspan": 2}), "c"), cell(json!({}), "d")],
        ),
        plain("tableRow", &[cell(json!({}), "e")]),
    ];
    check(
        &[plain("table", &rows)],
        "| a\\|b |  |\n| --- | --- |\n| c | d |\n|  | e |",
    );
}

#[test]
fn what_is_no_document_does_no_harm() {
    assert_eq!(super::to_markdown(&json!("h1. Oak")), "h1. Oak");
    check(
        &[
            json!(null),
            json!(7),
            plain("table", &[]),
            json!({"type": "text"}),
        ],
        "",
    );
}
