//! Names that have been checked, and so are safe as one component of a path.

use std::fmt;

use grove_mcp::{Error, Result, grove_type};

const MAX_NAME_BYTES: usize = 200;

/// The name of a worktree's folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorktreeId(String);

impl WorktreeId {
    pub(crate) fn new(text: &str) -> Result<Self> {
        checked(text, "invalid_worktree_id", "a worktree id").map(Self)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Where an issue is kept.
#[grove_type]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[allow(
    missing_docs,
    reason = "a comment would make the schema longer and no clearer"
)]
pub enum Source {
    Jira,
    Linear,
    Local,
}

impl Source {
    pub(crate) const ALL: [Self; 3] = [Self::Jira, Self::Linear, Self::Local];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Jira => "jira",
            Self::Linear => "linear",
            Self::Local => "local",
        }
    }
}

/// An issue, by its full key. `Issues::resolve` makes one from what a user typed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IssueRef {
    source: Source,
    key: String,
}

impl IssueRef {
    pub(crate) fn new(source: Source, key: &str) -> Result<Self> {
        checked(key, "invalid_issue_id", "an issue id").map(|key| Self { source, key })
    }

    pub(crate) fn source(&self) -> Source {
        self.source
    }

    pub(crate) fn key(&self) -> &str {
        &self.key
    }
}

impl fmt::Display for WorktreeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Display for IssueRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.key)
    }
}

fn checked(text: &str, code: &'static str, what: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, ' ' | '-' | '_');
    if text.len() > MAX_NAME_BYTES {
        return Err(Error::new(
            code,
            format!("Over {MAX_NAME_BYTES} bytes is too long for {what}"),
        ));
    }
    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed) {
        return Ok(text.to_owned());
    }
    Err(
        Error::new(code, format!("{text:?} is not {what}")).with_hint(
            "Use ASCII letters, digits, spaces, `-` and `_`, and begin with a letter or a digit.",
        ),
    )
}
