//! What a check found, and how it is shown.

use std::fmt;

use crate::Revision;

/// The result of a check. It displays as the broken requirements, then the advice, then a count.
#[derive(Debug)]
#[must_use]
pub struct Findings {
    /// The revisions that the server agreed to speak, oldest first.
    pub(super) revisions: Vec<Revision>,
    /// Each finding once, in the order in which it was made.
    pub(super) list: Vec<Finding>,
}

/// One thing that the server's author should know.
#[derive(Debug)]
pub(super) struct Finding {
    /// Whether it fails the check.
    pub(super) severity: Severity,
    /// What was being checked, such as `malformed JSON`.
    pub(super) subject: &'static str,
    /// What the server did, and what it should do.
    pub(super) detail: String,
    /// The revisions on which it was seen.
    pub(super) revisions: Vec<Revision>,
    /// The end of the server's standard error, if it stopped answering.
    pub(super) stderr: String,
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    /// A requirement is broken, which fails the check.
    Broken,
    /// The protocol allows it, but some clients or their users will suffer.
    Advice,
    /// Something could not be checked.
    Skipped,
}

impl Findings {
    /// Whether no requirement is broken.
    pub fn passed(&self) -> bool {
        self.with(Severity::Broken).next().is_none()
    }

    fn with(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.list.iter().filter(move |it| it.severity == severity)
    }

    pub(super) fn add(&mut self, new: Finding) {
        let key = (new.severity, new.subject, &new.detail);
        let mut known = self.list.iter_mut();
        match known.find(|it| (it.severity, it.subject, &it.detail) == key) {
            Some(known) => {
                known.revisions.extend(new.revisions);
                known.revisions.sort();
                known.revisions.dedup();
            }
            None => self.list.push(new),
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for severity in [Severity::Broken, Severity::Advice, Severity::Skipped] {
            for finding in self.with(severity) {
                write!(f, "{severity} {}", finding.subject)?;
                if finding.revisions != self.revisions {
                    write!(f, ", on {}", dates(&finding.revisions))?;
                }
                for line in finding.detail.lines() {
                    write!(f, "\n    {line}")?;
                }
                if !finding.stderr.trim().is_empty() {
                    write!(f, "\n    the server's stderr:")?;
                }
                for line in finding.stderr.trim().lines() {
                    write!(f, "\n        {line}")?;
                }
                write!(f, "\n\n")?;
            }
        }
        if !self.revisions.is_empty() {
            writeln!(f, "the server speaks {}", dates(&self.revisions))?;
        }
        write!(
            f,
            "{}: {} broken, {} only advice",
            if self.passed() { "passed" } else { "failed" },
            self.with(Severity::Broken).count(),
            self.with(Severity::Advice).count(),
        )
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Broken => "BROKEN",
            Self::Advice => "advice",
            Self::Skipped => "skipped",
        })
    }
}

fn dates(revisions: &[Revision]) -> String {
    Vec::from_iter(revisions.iter().map(Revision::to_string)).join(", ")
}
