//! HTML tables as Markdown. The converter's own pad every cell to the widest of its column, which
//! can make a page a thousand times larger, and drop the headings of rows.

use htmd::Element;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;

pub(super) fn convert(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let has_headings = map_rows(table.node, |row| {
        !map_children(row, &["th"], |_| ()).is_empty()
    });
    // Such a table is most likely there for layout.
    if !has_headings.contains(&true) {
        let content = handlers.walk_children_content(table.node, table.context);
        return Some(format!("\n\n{}\n\n", content.trim()).into());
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
