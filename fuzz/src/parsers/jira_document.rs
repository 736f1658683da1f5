//! Any JSON converts to Markdown of bounded size, and a document loses none of its words.

use dawg::fuzzing::to_markdown;
use serde_json::{Value, json};

use crate::dice::Dice;

const MAX_DEPTH: usize = 12;
const MAX_NODES: usize = 200;
/// Far above what indentation and the empty cells of a real table add.
const MAX_GROWTH: usize = 100;

const CONTAINERS: [&str; 10] = [
    "paragraph",
    "heading",
    "blockquote",
    "panel",
    "expand",
    "layoutSection",
    "unheardOf",
    "bulletList",
    "orderedList",
    "taskList",
];
const MARKS: [&str; 5] = ["code", "em", "strong", "strike", "link"];
const NOISE: [&str; 10] = ["", " ", "\n", "\n\n", "`", "```", "|", "*", "\u{a0}", "é"];

pub(crate) fn run(input: &[u8]) {
    if let Ok(json) = serde_json::from_slice(input) {
        convert(&json);
    }
    let mut writer = Writer {
        dice: Dice::new(input),
        words: 0,
        nodes: 0,
    };
    let document = json!({"type": "doc", "content": writer.children(0)});
    let markdown = convert(&document);
    let mut rest = markdown.as_str();
    for word in (0..writer.words).map(|number| format!("w{number}w")) {
        let at = rest.find(&word);
        rest = &rest[at.unwrap_or_else(|| panic!("{word} of {document} is not in {markdown}"))..];
    }
}

fn convert(document: &Value) -> String {
    let (markdown, size) = (to_markdown(document), document.to_string().len());
    assert!(
        markdown.len() <= MAX_GROWTH * size,
        "{size} bytes became {}",
        markdown.len()
    );
    markdown
}

/// Writes a document whose words are numbered in reading order.
struct Writer<'a> {
    dice: Dice<'a>,
    words: usize,
    nodes: usize,
}

impl Writer<'_> {
    fn children(&mut self, depth: usize) -> Vec<Value> {
        self.some(|writer| writer.node(depth + 1))
    }

    fn some(&mut self, mut node: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        self.nodes += 1;
        let count = if self.nodes > MAX_NODES {
            0
        } else {
            self.dice.below(4)
        };
        Vec::from_iter((0..count).map(|_| node(self)))
    }

    fn node(&mut self, depth: usize) -> Value {
        let (kind, content) = match self.dice.below(if depth < MAX_DEPTH { 8 } else { 4 }) {
            0 | 1 => return self.text(),
            2 => return json!({"type": self.dice.pick(&["hardBreak", "rule", "emoji", "date"])}),
            3 => ("codeBlock", self.some(Self::text)),
            4 => ("table", self.some(|writer| writer.row(depth))),
            _ => match self.dice.pick(&CONTAINERS) {
                list if list.ends_with("List") => {
                    (list, self.some(|it| it.holder("listItem", depth)))
                }
                kind => (kind, self.children(depth)),
            },
        };
        json!({"type": kind, "attrs": self.attributes(), "content": content})
    }

    fn row(&mut self, depth: usize) -> Value {
        json!({"type": "tableRow", "content": self.some(|it| it.holder("tableCell", depth))})
    }

    fn holder(&mut self, kind: &str, depth: usize) -> Value {
        json!({"type": kind, "attrs": self.attributes(), "content": self.children(depth)})
    }

    fn attributes(&mut self) -> Value {
        let names = ["level", "order", "colspan", "rowspan"];
        let chosen = (0..self.dice.below(3)).map(|_| {
            (
                self.dice.pick(&names),
                self.dice.pick(&[2, 0, 7, 50, u64::MAX]),
            )
        });
        Value::from_iter(chosen)
    }

    fn text(&mut self) -> Value {
        let (before, after) = (self.dice.word(&NOISE), self.dice.word(&NOISE));
        let text = format!("{before}w{}w{after}", self.words);
        self.words += 1;
        let mark = |writer: &mut Self| json!({"type": writer.dice.pick(&MARKS), "attrs": {"href": writer.dice.word(&NOISE)}});
        json!({"type": "text", "text": text, "marks": self.some(mark)})
    }
}
