//! Why a query may not run.

use std::fmt;

/// A refusal: the rule, the place and how to rewrite the query. It displays as what is wrong.
#[derive(Clone, Debug)]
pub struct Refusal {
    rule: Rule,
    place: Place,
    problem: String,
    hint: &'static str,
}

impl Refusal {
    pub(crate) fn new(rule: Rule, place: Place, problem: impl Into<String>) -> Self {
        Self {
            rule,
            place,
            problem: problem.into(),
            hint: rule.hint(),
        }
    }

    pub(crate) fn with_hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    /// The rule that the query breaks.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// Where it breaks it.
    pub fn place(&self) -> Place {
        self.place
    }

    /// How to rewrite the query.
    pub fn hint(&self) -> &'static str {
        self.hint
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.problem)
    }
}

impl std::error::Error for Refusal {}

/// A rule that a query has to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// It is valid SQL, with no parameters.
    Syntax,
    /// It fits into one statement of D1.
    Length,
    /// It is a `SELECT`, and calls nothing that has an effect.
    SelectOnly,
    /// It has no `;` but in strings, in comments and at its end.
    Semicolon,
    /// Under the strict rules, it has no comment.
    Comment,
    /// Under the strict rules, it has no `UNION`.
    Union,
    /// It is not nested too deeply.
    Nesting,
    /// It names only tables that the schema has.
    UnknownTable,
    /// It reads no protected table, directly or otherwise.
    ProtectedTable,
    /// It makes no use of a secret column.
    SecretColumn,
    /// It has `generate_series` count upwards.
    Series,
}

impl Rule {
    /// The rule's stable name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Length => "length",
            Self::SelectOnly => "select_only",
            Self::Semicolon => "semicolon",
            Self::Comment => "comment",
            Self::Union => "union",
            Self::Nesting => "nesting",
            Self::UnknownTable => "unknown_table",
            Self::ProtectedTable => "protected_table",
            Self::SecretColumn => "secret_column",
            Self::Series => "series",
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Syntax => "Correct the query. The dialect is SQLite's.",
            Self::Length => "Split it into shorter queries.",
            Self::SelectOnly => "Send one SELECT statement that only reads.",
            Self::Semicolon => "Send one statement in each call, with no ; in any name.",
            Self::Comment => "Remove the comment.",
            Self::Union => "Send each SELECT in a call of its own, or combine them with OR.",
            Self::Nesting => "Use fewer levels of parentheses, or split the query into steps.",
            Self::UnknownTable => "List the tables, and use one of those.",
            Self::ProtectedTable => "Leave it out of the query. Its schema can still be read.",
            Self::SecretColumn => "Name the other columns that you need.",
            Self::Series => "To count down, add ORDER BY value DESC to a series that counts up.",
        }
    }
}

/// A position in a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
}

impl Place {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn of_byte(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: 1 + before.matches('\n').count(),
            column: 1 + before[line_start..].chars().count(),
        }
    }
}
