//! What the user lets agents do with git.

use grove_mcp::{Error, Result, grove_type};

use crate::config::Config;
use crate::notes::{PolicyOverride, PolicyOverrides};

/// What an agent may do in one worktree.
#[grove_type]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Policy {
    /// For `commit`.
    pub commit: Decision,
    /// For `push`.
    pub push: Decision,
    /// For `create_pr`.
    pub create_pr: Decision,
}

/// Whether one operation is allowed.
#[grove_type]
#[derive(Debug, Clone)]
pub(crate) struct Decision {
    /// Whether it is.
    pub allowed: bool,
    /// Which setting refuses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Policy {
    pub(super) fn decide(config: &Config, overrides: PolicyOverrides) -> Self {
        let commit = Decision::new(
            "Commits",
            overrides.agent_commits,
            config.allow_agent_commits,
        );
        let push = Decision::new("Pushes", overrides.agent_pushes, config.allow_agent_pushes);
        let create_pr = match (overrides.agent_prs, config.allow_agent_prs) {
            (PolicyOverride::Inherit, None) => push.clone(),
            (by_issue, flag) => Decision::new("Pull requests", by_issue, flag == Some(true)),
        };
        Self {
            commit,
            push,
            create_pr,
        }
    }
}

impl Decision {
    fn new(what: &str, by_issue: PolicyOverride, by_project: bool) -> Self {
        let refuser = match (by_issue, by_project) {
            (PolicyOverride::Allow, _) | (PolicyOverride::Inherit, true) => None,
            (PolicyOverride::Deny, _) => Some("the override on this worktree's issue"),
            (PolicyOverride::Inherit, false) => Some("the project's settings"),
        };
        Self {
            allowed: refuser.is_none(),
            reason: refuser.map(|refuser| format!("{what} by agents are denied by {refuser}")),
        }
    }

    pub(super) fn require(self) -> Result<()> {
        self.reason.map_or(Ok(()), |reason| {
            Err(Error::new("policy_denied", reason).with_hint(
                "Tell the user, who can allow it on dawg's page. Do not work around it.",
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::PolicyOverride::{Allow, Deny, Inherit};
    use super::*;

    #[test]
    fn a_pull_request_follows_the_push_unless_it_has_a_setting_of_its_own() {
        for (pushes, agent_pushes, pulls, agent_prs, expected) in [
            (false, Inherit, None, Inherit, false),
            (true, Inherit, None, Inherit, true),
            (true, Deny, None, Inherit, false),
            (false, Allow, None, Inherit, true),
            (true, Inherit, Some(false), Inherit, false),
            (false, Deny, Some(true), Inherit, true),
            (true, Allow, Some(true), Deny, false),
            (false, Inherit, Some(false), Allow, true),
        ] {
            let config = Config {
                allow_agent_pushes: pushes,
                allow_agent_prs: pulls,
                ..Config::default()
            };
            let overrides = PolicyOverrides {
                agent_commits: Inherit,
                agent_pushes,
                agent_prs,
            };
            let policy = Policy::decide(&config, overrides);
            assert_eq!(policy.create_pr.allowed, expected, "{policy:?}");
        }
    }
}
