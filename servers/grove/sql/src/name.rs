//! Names, as SQLite compares them.

use std::fmt;

/// A name without its quotes, in ASCII lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name(String);

impl Name {
    /// From a name that has no quotes, such as one in `sqlite_master`.
    pub(crate) fn plain(name: &str) -> Self {
        Self(name.to_ascii_lowercase())
    }

    /// From a name as it is spelt in SQL: bare, or in any of the four kinds of quotes.
    pub(crate) fn spelt(token: &str) -> Self {
        let inside = |open, close| token.strip_prefix(open)?.strip_suffix(close);
        for (quote, doubled) in [("\"", "\"\""), ("'", "''"), ("`", "``")] {
            if let Some(name) = inside(quote, quote) {
                return Self::plain(&name.replace(doubled, quote));
            }
        }
        Self::plain(inside("[", "]").unwrap_or(token))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
