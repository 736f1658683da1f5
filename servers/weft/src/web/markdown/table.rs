//! HTML tables as Markdown. The converter's own pad every cell to the widest of its column, which
//! can make a page a thousand times larger, and drop the headings of rows.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use htmd::Element;
use htmd::element_handler::{ElementHandler, HandlerResult, Handlers};
use htmd::node::Node;

/// HTML's own limit.
const MAX_COLSPAN: usize = 1000;
/// Bounds the places that a page's cells cover or skip, since a few that span can make millions.
const MAX_PLACES: usize = 5_000_000;

/// Converts the tables of one page.
#[derive(Clone, Default)]
pub(super) struct Tables {
    places: Arc<AtomicUsize>,
}

struct Cell {
    markdown: String,
    is_heading: bool,
    columns: usize,
    rows: usize,
}

impl Cell {
    /// Paragraphs, code or a table, which would lose their shape on one line.
    fn has_blocks(&self) -> bool {
        let text = &self.markdown;
        text.contains("\n\n") || text.starts_with("```") || text.contains("\n| --- |")
    }
}

type Row = Vec<Cell>;

impl ElementHandler for Tables {
    fn handle(&self, handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
        let markdown = |node: &Node| {
            let content = handlers.walk_children_content(node, table.context);
            content.trim().to_owned()
        };
        let cell = |node: &Node| Cell {
            markdown: markdown(node),
            is_heading: node.tag_name() == Some("th"),
            columns: span(node, "colspan").clamp(1, MAX_COLSPAN),
            // Zero means all that follow.
            rows: span(node, "rowspan").wrapping_sub(1).saturating_add(1),
        };
        let row = |row: &Node| map_children(row, &["th", "td"], cell);
        let section = |section: &Node| map_children(section, &["tr"], row);
        let in_order =
            ["thead", "tbody", "tfoot"].map(|it| map_children(table.node, &[it], section));
        let sections = Vec::from_iter(in_order.into_iter().flatten());

        let cells = || sections.iter().flatten().flatten();
        let has_blocks = cells().any(Cell::has_blocks);
        let is_layout = has_blocks && cells().all(|cell| !cell.is_heading);
        let mut parts = map_children(table.node, &["caption"], markdown);
        if is_layout || cells().count() < 2 {
            parts.extend(cells().map(|cell| cell.markdown.clone()));
        } else {
            parts.push(self.grid(&sections)?);
        }
        parts.retain(|part| !part.is_empty());
        Some(format!("\n\n{}\n\n", parts.join("\n\n")).into())
    }
}

impl Tables {
    /// Whether a table was left out for its size.
    pub(super) fn were_too_large(&self) -> bool {
        self.places.load(Ordering::Relaxed) > MAX_PLACES
    }

    /// A cell that spans leaves empty ones, so that the others stay in their columns. Rows and
    /// columns in which no cell starts are left out.
    fn grid(&self, sections: &[Vec<Row>]) -> Option<String> {
        let mut rows = Vec::new();
        for section in sections {
            rows.extend(self.place(section)?);
        }
        rows.retain(|row| row.iter().any(|(_, cell)| !cell.markdown.is_empty()));
        let starts = BTreeSet::from_iter(rows.iter().flatten().map(|(column, _)| *column));
        let mut lines = Vec::new();
        for row in rows {
            let mut cells = row.into_iter().peekable();
            let mut line = String::from("|");
            for start in &starts {
                if cells.peek().is_none() && !lines.is_empty() {
                    break;
                }
                let cell = cells.next_if(|(column, _)| column == start);
                let text = cell.map(|(_, cell)| one_line(&cell.markdown));
                line += &format!(" {} |", text.unwrap_or_default());
            }
            lines.push(line);
            if lines.len() == 1 {
                lines.push(format!("|{}", " --- |".repeat(starts.len())));
            }
        }
        Some(lines.join("\n"))
    }

    /// The column in which each cell starts. No cell spans past its section.
    fn place<'a>(&self, section: &'a [Row]) -> Option<Vec<Vec<(usize, &'a Cell)>>> {
        // For each column, the row from which it is free again.
        let mut free_from: Vec<usize> = Vec::new();
        let mut rows = Vec::new();
        for (number, row) in section.iter().enumerate() {
            let (mut placed, mut column) = (Vec::new(), 0);
            for cell in row {
                let taken = free_from[column..].iter().take_while(|&&it| number < it);
                let start = column + taken.count();
                let end = start + cell.columns;
                self.places.fetch_add(end - column, Ordering::Relaxed);
                if self.were_too_large() {
                    return None;
                }
                free_from.resize(free_from.len().max(end), 0);
                free_from[start..end].fill(number.saturating_add(cell.rows));
                placed.push((start, cell));
                column = end;
            }
            rows.push(placed);
        }
        Some(rows)
    }
}

/// A bar that an inner table has escaped is not escaped again.
fn one_line(markdown: &str) -> String {
    let lines = markdown.lines().map(str::trim).filter(|it| !it.is_empty());
    let line = Vec::from_iter(lines).join("<br>");
    line.replace("\\|", "|").replace('|', "\\|")
}

fn span(cell: &Node, name: &str) -> usize {
    let given = cell.attr(name).and_then(|text| {
        let digits = text.trim().split(|it: char| !it.is_ascii_digit()).next()?;
        digits.parse().ok()
    });
    given.unwrap_or(1)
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
