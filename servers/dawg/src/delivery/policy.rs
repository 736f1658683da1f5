//! What the user lets agents do with git.

use grove_mcp::{Error, Result, grove_type};

use crate::config::Config;
use crate::notes::PolicyOverride::{Deny, Inherit};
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
    /// `kept` has the denials of the issues that the worktree was linked to before.
    pub(super) fn decide(
        config: &Config,
        overrides: PolicyOverrides,
        kept: PolicyOverrides,
    ) -> Self {
        let commits = (overrides.agent_commits, kept.agent_commits);
        let commit = Decision::new("Commits", commits, config.allow_agent_commits);
        let pushes = (overrides.agent_pushes, kept.agent_pushes);
        let push = Decision::new("Pushes", pushes, config.allow_agent_pushes);
        let create_pr = match (
            (overrides.agent_prs, kept.agent_prs),
            config.allow_agent_prs,
        ) {
            ((Inherit, Inherit), None) => push.clone(),
            (pulls, flag) => Decision::new("Pull requests", pulls, flag == Some(true)),
        };
        Self {
            commit,
            push,
            create_pr,
        }
    }
}

impl Decision {
    fn new(
        what: &str,
        (by_issue, kept): (PolicyOverride, PolicyOverride),
        by_project: bool,
    ) -> Self {
        let refuser = match (by_issue, kept, by_project) {
            (Deny, ..) => Some("the override on this worktree's issue"),
            (Inherit, Deny, _) => Some("an override that this worktree keeps from a former issue"),
            (Inherit, _, false) => Some("the project's settings"),
            _ => None,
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
    use super::PolicyOverride::Allow;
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
            let policy = Policy::decide(&config, overrides, PolicyOverrides::default());
            assert_eq!(policy.create_pr.allowed, expected, "{policy:?}");
        }
    }
}
