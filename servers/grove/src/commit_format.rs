//! The rules that a commit message has to meet, and its link to an issue.

use grove_mcp::{Error, Result};
use regex::Regex;
use serde::Deserialize;

const MAX_MESSAGE_BYTES: usize = 10_000;
const MAX_SUBJECT_CHARS: usize = 72;
const DEFAULT_ISSUE_PATTERN: &str = r"(?:^|/)(?P<num>[0-9]+)[-_]";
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
    #[serde(alias = "Auto_Link_Issues", alias = "AUTO_LINK_ISSUES")]
    auto_link_issues: bool,
    /// Compiled when needed: a pattern that only Python reads should not stop the server.
    #[serde(alias = "Issue_Pattern", alias = "ISSUE_PATTERN")]
    issue_pattern: String,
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
            auto_link_issues: true,
            issue_pattern: DEFAULT_ISSUE_PATTERN.to_owned(),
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

    /// The issue number in a branch's name.
    pub(crate) fn issue_of(&self, branch: &str) -> Result<Option<u64>> {
        let pattern = Regex::new(&self.issue_pattern).map_err(|cause| {
            let message = format!("issue_pattern in gw.toml cannot be used: {cause}");
            Error::new("invalid_config", message)
        })?;
        let groups = pattern.captures(branch);
        let number = groups.and_then(|groups| groups.name("num").or(groups.get(1)));
        Ok(number.and_then(|number| number.as_str().parse().ok()))
    }

    /// The issue that commits on `branch` mention unasked.
    pub(crate) fn issue_to_link(&self, branch: &str) -> Result<Option<u64>> {
        if self.auto_link_issues {
            self.issue_of(branch)
        } else {
            Ok(None)
        }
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

/// Ends the subject with ` (#N)`, unless the message mentions that issue already.
pub(crate) fn link_issue(message: &str, issue: Option<u64>) -> String {
    let is_mentioned = |number: &u64| {
        let mention = format!("#{number}");
        let mut endings = message.split(&mention).skip(1);
        endings.any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let Some(number) = issue.filter(|number| !is_mentioned(number)) else {
        return message.to_owned();
    };
    let (subject, body) = message.split_at(message.find('\n').unwrap_or(message.len()));
    format!("{} (#{number}){body}", subject.trim_end())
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
    fn the_issue_comes_from_the_named_group_or_else_the_first() {
        for (settings, branch, issue) in [
            ("", "feat/12-gate", Some(12)),
            ("", "7_gate", Some(7)),
            ("", "feat/v2-gate", None),
            ("auto_link_issues = false", "12-gate", None),
            (r"issue_pattern = '(gh|GH)(?P<num>\d+)'", "gh5", Some(5)),
            (r"issue_pattern = 'gh(\d+)'", "gh5", Some(5)),
            ("issue_pattern = ''", "12-gate", None),
        ] {
            let rules: CommitRules = toml::from_str(settings).unwrap();
            assert_eq!(rules.issue_to_link(branch).unwrap(), issue, "{settings}");
        }
    }

    #[test]
    fn an_issue_is_linked_once_and_in_the_subject() {
        for (message, linked) in [
            ("fix: a\r\n\r\nBody", "fix: a (#12)\n\r\nBody"),
            ("fix: a, like #123", "fix: a, like #123 (#12)"),
            ("fix: a\n\nCloses #12", "fix: a\n\nCloses #12"),
        ] {
            assert_eq!(link_issue(message, Some(12)), linked);
        }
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
