//! HTML tables as Markdown. The converter's own pad every cell to the widest of its column, which
//! can make a page a thousand times larger, and drop the headings of rows.

use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

/// Bounds the empty cells that one spanning cell can add.
const MAX_SPAN: usize = 16;

struct Cell {
    markdown: String,
    is_heading: bool,
    columns: usize,
    rows: usize,
}

pub(super) fn convert(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let markdown = |node: &Node| handlers.walk_children_content(node, table.context);
    let cell = |node: &Node| Cell {
        markdown: markdown(node),
        is_heading: node.tag_name() == Some("th"),
        columns: span(node, "colspan"),
        rows: span(node, "rowspan"),
    };
    let row = |row: &Node| map_children(row, &["th", "td"], cell);
    let section = |section: &Node| map_children(section, &["tr"], row);
    let sections = map_children(table.node, &["thead", "tbody", "tfoot"], section);
    let rows = Vec::from_iter(sections.into_iter().flatten());

    let cells = || rows.iter().flatten();
    let has_blocks = cells().any(|cell| cell.markdown.contains("\n\n"));
    let is_layout = has_blocks && cells().all(|cell| !cell.is_heading);
    let mut parts = map_children(table.node, &["caption"], markdown);
    if is_layout || cells().count() < 2 {
        parts.extend(cells().map(|cell| cell.markdown.trim().to_owned()));
    } else {
        parts.push(grid(&rows));
    }
    parts.retain(|part| !part.is_empty());
    Some(format!("\n\n{}\n\n", parts.join("\n\n")).into())
}

/// A cell that spans leaves empty ones, so that the others stay in their columns.
fn grid(rows: &[Vec<Cell>]) -> String {
    // For each column, the row from which it is free again.
    let mut free_from: Vec<usize> = Vec::new();
    let mut lines = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let (mut line, mut column) = (String::from("|"), 0);
        for cell in row {
            let taken = free_from[column..]
                .iter()
                .take_while(|&&it| number < it)
                .count();
            let text = cell
                .markdown
                .trim()
                .replace(['\r', '\n'], " ")
                .replace('|', "\\|");
            let (before, after) = ("  |".repeat(taken), "  |".repeat(cell.columns - 1));
            line += &format!("{before} {text} |{after}");
            column += taken + cell.columns;
            free_from.resize(free_from.len().max(column), 0);
            free_from[column - cell.columns..column].fill(number + cell.rows);
        }
        lines.push((line, column));
    }
    let (head, columns) = &mut lines[0];
    *head += &"  |".repeat(free_from.len() - *columns);
    *head += &format!("\n|{}", " --- |".repeat(free_from.len()));
    Vec::from_iter(lines.into_iter().map(|(line, _)| line)).join("\n")
}

fn span(cell: &Node, name: &str) -> usize {
    let given = cell.attr(name).and_then(|text| text.trim().parse().ok());
    given.unwrap_or(1).clamp(1, MAX_SPAN)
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
