//! Undoes what the row cap's subquery does to the names of result columns.
//!
//! There SQLite tells columns of one name apart as `id`, `id:1` … `id:4` and then by random
//! numbers, and calls a column `columnN` if its name is `true` or `false`.

use std::collections::BTreeSet;

use sqlite3_parser::ast::{self, As, Expr, OneSelect, ResultColumn, Select};

/// The last number that SQLite gives in order.
const LAST_IN_ORDER: usize = 4;

/// The result columns that a query calls `true` or `false`, as it spells them.
#[derive(Clone, Debug)]
pub(crate) struct Labels(Vec<(Position, String)>);

/// A `*` is of unknown width, so a column is counted from a side that has none.
#[derive(Clone, Copy, Debug)]
enum Position {
    FromStart(usize),
    FromEnd(usize),
}

impl Labels {
    pub(crate) fn of(select: &Select<'_>) -> Self {
        let OneSelect::Select { columns, .. } = &select.body.select else {
            return Self(Vec::new());
        };
        let is_star = |column: &ResultColumn<'_>| !matches!(column, ResultColumn::Expr(..));
        let stars = columns
            .iter()
            .position(is_star)
            .zip(columns.iter().rposition(is_star));
        let labels = columns.iter().enumerate().filter_map(|(index, column)| {
            let position = match stars {
                Some((_, last)) if index > last => Position::FromEnd(columns.len() - index),
                Some((first, _)) if index > first => return None,
                _ => Position::FromStart(index),
            };
            Some((position, boolean_name(column)?.to_owned()))
        });
        Self(labels.collect())
    }

    /// Distinct names for `columns`, as SQLite labelled them in the result of `sql`.
    pub(crate) fn restore(&self, columns: &[&str], sql: &str) -> Vec<String> {
        let mut wanted = columns.to_vec();
        for (position, name) in &self.0 {
            let index = match *position {
                Position::FromStart(index) => index,
                Position::FromEnd(distance) => columns.len().saturating_sub(distance),
            };
            let label = format!("column{}", index + 1);
            // JavaScript moves keys that are numbers to the front, so D1's order can differ.
            let in_place = columns.get(index).is_some_and(|it| stem(it) == label);
            let found = in_place.then_some(index);
            if let Some(index) = found.or_else(|| columns.iter().position(|it| *it == label)) {
                wanted[index] = name;
            }
        }
        let mut taken = BTreeSet::new();
        let distinct = wanted.into_iter().map(|name| {
            let numbered = |number| format!("{}:{number}", stem(name));
            let is_taken = |name: &str| taken.contains(&name.to_ascii_lowercase());
            let is_random =
                stem(name) != name && is_taken(&numbered(LAST_IN_ORDER)) && !sql.contains(name);
            let mut label = name.to_owned();
            if is_random || is_taken(name) {
                let mut candidates = (1..=columns.len()).map(numbered);
                label = candidates.find(|it| !is_taken(it)).unwrap_or(label);
            }
            taken.insert(label.to_ascii_lowercase());
            label
        });
        distinct.collect()
    }
}

/// A label without the number that tells it from its namesakes.
pub(crate) fn stem(label: &str) -> &str {
    let without_digits = label.trim_end_matches(|c: char| c.is_ascii_digit());
    without_digits.strip_suffix(':').unwrap_or(label)
}

fn boolean_name<'a>(column: &'a ResultColumn<'_>) -> Option<&'a str> {
    let spelt = match column {
        ResultColumn::Expr(_, Some(As::As(alias) | As::Elided(alias))) => alias.0,
        ResultColumn::Expr(
            Expr::Id(ast::Id(name))
            | Expr::Qualified(_, ast::Name(name))
            | Expr::DoublyQualified(_, _, ast::Name(name)),
            None,
        ) => name,
        _ => return None,
    };
    let name = spelt.trim_matches(['"', '\'', '`', '[', ']']);
    (name.eq_ignore_ascii_case("true") || name.eq_ignore_ascii_case("false")).then_some(name)
}
