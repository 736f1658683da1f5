//! What an issue denies stays with its worktree, even if the issue is deleted or linked elsewhere.

use std::collections::BTreeMap;

use grove_mcp::{Result, WritePermit};

use super::{IssueNotes, Notes, PolicyOverride, PolicyOverrides};
use crate::ids::{IssueRef, WorktreeId};
use crate::project::WorktreeFile;
use crate::store::{self, StateFile};

/// The overrides of each issue as they last were while it was linked, by `source/key`.
type Denials = BTreeMap<String, PolicyOverrides>;

impl Notes {
    /// What the worktree's former issues deny. The present one speaks for itself.
    pub(crate) fn kept_denials(
        &self,
        id: &WorktreeId,
        present: Option<&IssueRef>,
    ) -> Result<PolicyOverrides> {
        let mut by_issue = self.denials(id).read_or_default()?;
        if let Some(issue) = present {
            by_issue.remove(&name_of(issue));
        }
        let any = |choice: fn(&PolicyOverrides) -> PolicyOverride| {
            let mut choices = by_issue.values().map(choice);
            choices
                .find(|it| *it == PolicyOverride::Deny)
                .unwrap_or_default()
        };
        Ok(PolicyOverrides {
            agent_commits: any(|it| it.agent_commits),
            agent_pushes: any(|it| it.agent_pushes),
            agent_prs: any(|it| it.agent_prs),
        })
    }

    /// Call it before the issue's notes are deleted, which may have been edited by hand.
    pub(crate) fn keep_denials(&self, issue: &IssueRef) -> Result<()> {
        let notes = self.read(issue)?;
        self.project.prepare()?;
        self.copy_denials(issue, &notes)
    }

    pub(crate) fn lift_denials(&self, _permit: &WritePermit, id: &WorktreeId) -> Result<()> {
        store::remove(&self.project.file(id, WorktreeFile::Denials))?;
        match self.links()?.issues.get(id.as_str()) {
            Some(present) => self.keep_denials(present),
            None => Ok(()),
        }
    }

    pub(super) fn copy_denials(&self, issue: &IssueRef, notes: &IssueNotes) -> Result<()> {
        let Some(Ok(id)) = notes.linked_worktree_id.as_deref().map(WorktreeId::new) else {
            return Ok(());
        };
        let policy = notes.git_policy;
        let choices = [policy.agent_commits, policy.agent_pushes, policy.agent_prs];
        let has_record = self.project.file(&id, WorktreeFile::Denials).exists();
        if !has_record && !choices.contains(&PolicyOverride::Deny) {
            return Ok(());
        }
        self.denials(&id).update(|by_issue| {
            by_issue.insert(name_of(issue), policy);
            Ok(())
        })
    }

    fn denials(&self, id: &WorktreeId) -> StateFile<Denials> {
        StateFile::new(self.project.file(id, WorktreeFile::Denials))
    }
}

fn name_of(issue: &IssueRef) -> String {
    format!("{}/{issue}", issue.source().as_str())
}
