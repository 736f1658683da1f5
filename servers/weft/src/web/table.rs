//! HTML tables as Markdown. The converter's own pad every cell to the widest of its column, which
//! can make a page a thousand times larger, and drop the headings of rows.

use htmd::Element;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;

pub(super) fn convert(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let has_headings = map_rows(table.node, |row| {
        !map_children(row, &["th"], |_| ()).is_empty()
    });
    if !has_headings.contains(&true) {
        return Some(layout(handlers, table).into());
    }
    let text = |cell: &Node| {
        let content = handlers.walk_children_content(cell, Context::INLINE);
        content
            .trim()
            .replace(['\r', '\n'], " ")
            .replace('|', "\\|")
    };
    let mut rows = map_rows(table.node, |row| map_children(row, &["th", "td"], text));
    let columns = rows.iter().map(Vec::len).max().unwrap_or_default();
    rows[0].resize(columns, String::new());
    rows.insert(1, vec!["---".to_owned(); columns]);

    let captions = map_children(table.node, &["caption"], |it| text(it) + "\n\n").concat();
    let lines = String::from_iter(rows.iter().map(|row| format!("| {} |\n", row.join(" | "))));
    Some(format!("\n\n{captions}{lines}\n").into())
}

/// A table without headings most likely lays out a page, so its cells keep their blocks.
fn layout(handlers: &dyn Handlers, table: &Element) -> String {
    let blocks = |cell: &Node| handlers.walk_children_content(cell, table.context);
    let row = |row: &Node| {
        map_children(row, &["td"], blocks)
            .join(" ")
            .trim()
            .to_owned()
    };
    let mut parts = map_children(table.node, &["caption"], blocks);
    parts.extend(map_rows(table.node, row));
    parts.retain(|part| !part.is_empty());
    format!("\n\n{}\n\n", parts.join("\n\n"))
}

fn map_rows<T>(table: &Node, each: impl Fn(&Node) -> T) -> Vec<T> {
    let rows = |section: &Node| map_children(section, &["tr"], &each);
    let sections = map_children(table, &["thead", "tbody", "tfoot"], rows);
    sections.into_iter().flatten().collect()
}

fn map_children<T>(parent: &Node, tags: &[&str], each: impl Fn(&Node) -> T) -> Vec<T> {
    let is_wanted = |child: &Node| child.tag_name().is_some_and(|tag| tags.contains(&tag));
    let children = parent.children();
    children
        .iter()
        .filter(is_wanted)
        .map(|child| each(&child))
        .collect()
}
