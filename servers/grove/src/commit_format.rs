//! The rules that a commit message has to meet.

use grove_mcp::{Error, Result};
use serde::Deserialize;

const MAX_MESSAGE_BYTES: usize = 10_000;
const MAX_SUBJECT_CHARS: usize = 72;
const DEFAULT_TYPES: [&str; 11] = [
    "feat", "fix", "docs", "style", "refactor", "test", "chore", "perf", "ci", "build", "revert",
];

/// The keys of `[git]` that govern messages.
#[derive(Debug, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct CommitRules {
    #[serde(alias = "Commit_Format", alias = "COMMIT_FORMAT")]
    commit_format: Format,
    #[serde(alias = "Conventional_Types", alias = "CONVENTIONAL_TYPES")]
    conventional_types: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum Format {
    Conventional,
    Simple,
    None,
}

impl TryFrom<String> for Format {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.trim().to_lowercase().as_str() {
            "conventional" | "" => Ok(Self::Conventional),
            "simple" => Ok(Self::Simple),
            "none" => Ok(Self::None),
            _ => Err("commit_format must be conventional, simple or none"),
        }
    }
}

impl Default for CommitRules {
    fn default() -> Self {
        Self {
            commit_format: Format::Conventional,
            conventional_types: DEFAULT_TYPES.map(String::from).into(),
        }
    }
}

impl CommitRules {
    /// Returns the message to commit, which has no white space around it.
    pub(crate) fn check<'m>(&self, message: &'m str) -> Result<&'m str> {
        let message = message.trim();
        let Some(subject) = message.lines().next().map(str::trim_end) else {
            return Err(invalid("is empty"));
        };
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(invalid(&format!("is over {MAX_MESSAGE_BYTES} bytes long")));
        }
        if message.contains('\0') {
            return Err(invalid("holds a NUL character"));
        }
        let length = subject.chars().count();
        if self.commit_format != Format::None && length > MAX_SUBJECT_CHARS {
            let problem =
                format!("has a first line of {length} characters; the most is {MAX_SUBJECT_CHARS}");
            return Err(invalid(&problem).with_hint("Move the details below a blank line."));
        }
        if self.commit_format == Format::Conventional && !self.is_conventional(subject) {
            return Err(invalid("is not a conventional commit").with_hint(format!(
                "Write `type: description` or `type(scope): description`. Types: {}.",
                self.conventional_types.join(", ")
            )));
        }
        Ok(message)
    }

    fn is_conventional(&self, subject: &str) -> bool {
        let subject = subject.to_lowercase();
        self.conventional_types
            .iter()
            .filter_map(|kind| subject.strip_prefix(&kind.to_lowercase()))
            .filter_map(skip_scope)
            // The subject is trimmed, so a description follows the space.
            .any(|rest| rest.starts_with(": ") || rest.starts_with("!: "))
    }
}

/// What follows the optional `(scope)`, unless that is empty or left open.
fn skip_scope(text: &str) -> Option<&str> {
    let Some(scoped) = text.strip_prefix('(') else {
        return Some(text);
    };
    let (scope, rest) = scoped.split_once(')')?;
    (!scope.is_empty()).then_some(rest)
}

fn invalid(problem: &str) -> Error {
    Error::new(
        "invalid_commit_message",
        format!("The commit message {problem}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(settings: &str, accepted: &[&str], refused: &[&str]) {
        let rules: CommitRules = toml::from_str(settings).unwrap();
        for message in accepted {
            assert!(rules.check(message).is_ok(), "refused {message:?}");
        }
        for message in refused {
            assert!(rules.check(message).is_err(), "accepted {message:?}");
        }
    }

    #[test]
    fn conventional_is_the_default() {
        let longest = format!("fix: {}", "é".repeat(67));
        check(
            "",
            &[
                "fix: a",
                "FEAT: a",
                "feat(ui): a",
                "feat(a: b)!: c",
                "feat!: a",
                "\nfix: a\r\n\r\nAny body",
                &longest,
                &format!("{longest}\r\n\r\n{longest}{longest}"),
            ],
            &[
                "",
                "a",
                "fix",
                "fix: ",
                "fix: \nbody",
                "fix:a",
                "fixes: a",
                "fix(): a",
                "fix(ui: a",
                "fix!(ui): a",
                "a\nfix: b",
                &format!("{longest}é"),
            ],
        );
    }

    #[test]
    fn configured_types_replace_the_defaults() {
        let settings = "conventional_types = ['Wip', 'c', 'c++']";
        check(settings, &["wip: a", "c++: a"], &["fix: a", "cc: a"]);
    }

    #[test]
    fn simple_limits_only_the_length() {
        let (longest, too_long) = ("a".repeat(72), "a".repeat(73));
        check("commit_format = 'simple'", &[&longest], &[" ", &too_long]);
    }

    #[test]
    fn none_still_needs_a_message_of_bounded_size() {
        let (longest, too_long) = ("a".repeat(10_000), "a".repeat(10_001));
        check("commit_format = 'none'", &[&longest], &["\n", &too_long]);
    }
}
