//! Which columns are secret.

use std::collections::{BTreeMap, BTreeSet};

use crate::definition::Column;
use crate::labels::stem;
use crate::name::Name;

/// The secret columns of a database.
#[derive(Debug)]
pub(crate) struct Secrets {
    /// Secret in any table.
    named: BTreeSet<Name>,
    /// Each table's generated columns that are computed from a secret.
    derived: BTreeMap<Name, BTreeSet<Name>>,
}

impl Secrets {
    pub(crate) fn new<'t>(
        names: &[String],
        tables: impl Iterator<Item = (&'t Name, &'t Vec<Column>)>,
    ) -> Self {
        let named = names.iter().map(|name| Name::plain(name)).collect();
        let derived = tables.map(|(table, columns)| (table.clone(), derived(&named, columns)));
        Self {
            derived: derived.collect(),
            named,
        }
    }

    pub(crate) fn include(&self, table: &Name, column: &Name) -> bool {
        self.named.contains(column)
            || self
                .derived
                .get(table)
                .is_some_and(|it| it.contains(column))
    }

    /// The names that are secret in a statement that mentions `tables`.
    pub(crate) fn among<'t>(&self, tables: impl IntoIterator<Item = &'t Name>) -> BTreeSet<&Name> {
        let derived = tables.into_iter().filter_map(|it| self.derived.get(it));
        derived.flatten().chain(&self.named).collect()
    }
}

/// Whether SQLite may give the label `column` to `secret` in the result of a subquery.
pub(crate) fn may_label(secret: &Name, column: &str) -> bool {
    let is_renamed = matches!(secret.as_str(), "true" | "false") && column.starts_with("column");
    is_renamed || stem(secret.as_str()).eq_ignore_ascii_case(stem(column))
}

fn derived(named: &BTreeSet<Name>, columns: &[Column]) -> BTreeSet<Name> {
    let mut pending = Vec::from_iter(named);
    let mut derived = BTreeSet::new();
    while let Some(secret) = pending.pop() {
        for column in columns.iter().filter(|it| it.inputs.contains(secret)) {
            if derived.insert(column.name.clone()) {
                pending.push(&column.name);
            }
        }
    }
    derived
}
