//! Numbered lists, with the numbers that a reader sees. The converter's own always count up from 1
//! or more.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

const ROMAN: [(i64, &str); 13] = [
    (1000, "m"),
    (900, "cm"),
    (500, "d"),
    (400, "cd"),
    (100, "c"),
    (90, "xc"),
    (50, "l"),
    (40, "xl"),
    (10, "x"),
    (9, "ix"),
    (5, "v"),
    (4, "iv"),
    (1, "i"),
];

pub(super) fn convert(handlers: &dyn Handlers, list: &Element) -> Option<HandlerResult> {
    let children = list.node.children();
    let is_item = |node: &Node| node.tag_name() == Some("li");
    let (first, step) = match list.node.attr("reversed") {
        Some(_) => (children.iter().filter(is_item).count() as i64, -1),
        None => (1, 1),
    };
    let mut next = number(list.node, "start").unwrap_or(first);
    let mut items = Vec::new();
    for child in children.iter() {
        let content = handlers.handle(&child, list.context).map(|it| it.content);
        let content = content.unwrap_or_default();
        if is_item(&child) {
            next = number(&child, "value").unwrap_or(next);
            let kind = child.attr("type").or_else(|| list.node.attr("type"));
            let marker = label(next, kind.as_deref().unwrap_or_default()) + ". ";
            items.push(indented(&marker, content.trim()));
            next += step;
        } else if !content.trim().is_empty() {
            items.push(indented("   ", content.trim()));
        }
    }
    let is_nested = list.node.parent().is_some_and(|it| is_item(&it));
    let edge = if is_nested { "\n" } else { "\n\n" };
    Some(format!("{edge}{}{edge}", items.join("\n")).into())
}

fn number(node: &Node, attribute: &str) -> Option<i64> {
    let number: i32 = node.attr(attribute)?.trim().parse().ok()?;
    Some(number.into())
}

/// Text elsewhere on the page may refer to "(b)" or "iv".
fn label(mut number: i64, kind: &str) -> String {
    let mut label = String::new();
    match (kind, number) {
        ("a" | "A", 1..) => {
            while number > 0 {
                label.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
                number = (number - 1) / 26;
            }
        }
        ("i" | "I", 1..4000) => {
            for (value, letters) in ROMAN {
                label += &letters.repeat((number / value) as usize);
                number %= value;
            }
        }
        _ => label = number.to_string(),
    }
    match kind {
        "A" | "I" => label.to_uppercase(),
        _ => label,
    }
}

fn indented(marker: &str, text: &str) -> String {
    let mut lines = text.lines();
    let mut item = format!("{marker}{}", lines.next().unwrap_or_default());
    for line in lines {
        let width = if line.is_empty() { 0 } else { marker.len() };
        item += &format!("\n{:width$}{line}", "");
    }
    item
}
