//! What a SELECT touches.

use crate::name::Name;

/// Everything in a SELECT that the rules care about.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    pub(crate) tables: Vec<TableUse>,
    pub(crate) columns: Vec<Name>,
    pub(crate) functions: Vec<Name>,
    /// The highest result column that the outermost ORDER BY or GROUP BY gives by its number.
    pub(crate) highest_ordinal: usize,
    /// The string literals that hold a `;`, as they are spelt.
    pub(crate) strings_with_semicolon: Vec<String>,
    /// Whether the walk gave up, so that the rest is incomplete.
    pub(crate) too_deep: bool,
}

/// One mention of a table, view or table-valued function.
#[derive(Debug)]
pub(crate) struct TableUse {
    pub(crate) name: Name,
    pub(crate) scope: Scope,
    pub(crate) exposure: Exposure,
    /// Whether its arguments would do for `generate_series`.
    pub(crate) counts_up: bool,
}

/// Where a table's name is looked up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    /// In a `WITH` clause around it.
    Common,
    Main,
    OtherDatabase,
}

/// How a query reaches a table's columns without naming them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exposure {
    None,
    /// By a `*` of the outermost SELECT, where the columns keep their names and can be masked.
    /// At least `columns_before` other result columns come first.
    Result {
        columns_before: usize,
    },
    /// By any other `*`, or by `IN table`.
    Inner,
    NaturalJoin,
}
