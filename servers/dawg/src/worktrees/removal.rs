//! Removing a worktree, with no work lost.

use grove_mcp::{Error, Result, WritePermit, grove_type};
use grove_mcp_common::git::{Git, Repo, Unsaved};

use super::Worktrees;
use crate::activity::{Event, Severity};
use crate::ids::WorktreeId;
use crate::lease::Lease;
use crate::project::{Checkout, WorktreeFile};
use crate::{env_files, store, task_file};

const NAMED_FILES: usize = 50;

/// A worktree is gone. Its branch remains.
#[grove_type]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Removed {
    /// Always true: a failure is an error.
    pub success: bool,
    /// The git ref under which uncommitted work was saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_ref: Option<String>,
}

impl Worktrees {
    /// An id that names nothing is no error, and clears the record of a failed creation.
    pub(crate) async fn remove(
        &self,
        permit: &WritePermit,
        id: &str,
        force: bool,
    ) -> Result<Removed> {
        let (id, git) = (WorktreeId::new(id)?, Git::new(self.project.root()));
        let (repo, folder) = (git.repo().await?, self.project.worktree_folder(&id));
        permit.spend();
        let _claim = self.claim(&id)?;
        let hooks = Lease::take(&self.project.file(&id, WorktreeFile::HooksLease))?;
        let _hooks = hooks.ok_or_else(|| crate::hooks::running(&id))?;
        let mut records = repo.worktrees().await?.into_iter();
        let real_folder = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let record = records.find(|record| record.path == real_folder);
        if let Some(reason) = record.as_ref().and_then(|it| it.lock.as_ref()) {
            let message = format!("The worktree `{id}` is locked. {reason}");
            return Err(Error::new("worktree_locked", message.trim_end())
                .with_hint("The user can lift that with `git worktree unlock`."));
        }
        let checkout = self.project.checkout(id.as_str()).ok();
        if folder.exists() && (record.is_none() || checkout.is_none()) {
            let message = format!("git does not know {} as a worktree", folder.display());
            return Err(Error::new("not_a_worktree", message).with_hint(
                "If the project was moved, `git worktree repair` mends that. Nothing was deleted.",
            ));
        }

        // A refusal leaves the dev server running, and the second look sees its last writes.
        if let Some(checkout) = &checkout {
            unsaved(&repo, checkout, force).await?;
        }
        self.dev_servers.stop(permit, &id).await?;
        let mut saved_ref = None;
        if let Some(checkout) = &checkout
            && let Some(unsaved) = unsaved(&repo, checkout, force).await?
        {
            let prefix = format!("refs/dawg/removed/{}-", id.as_str().replace(' ', "-"));
            let git = Git::new(checkout.path());
            saved_ref = Some(git.repo().await?.rescue(permit, &unsaved, &prefix).await?);
        }
        if let Some(record) = record {
            let _turn = self.git_turn().await?;
            repo.remove_worktree(permit, &record.path).await?;
            let mut event =
                Event::worktree(&id, "removed", Severity::Info, format!("Removed {id}"));
            event.detail = (saved_ref.as_ref()).map(|name| format!("Its changes are at {name}"));
            self.activity.record(event);
        }
        self.notes.unlink(permit, &id)?;
        store::remove(&self.project.state_folder(&id))?;
        Ok(Removed {
            success: true,
            saved_ref,
        })
    }
}

/// What has to be saved first. It is an error if that cannot be done, or was not asked for.
async fn unsaved(main: &Repo<'_>, checkout: &Checkout, force: bool) -> Result<Option<Unsaved>> {
    task_file::hide_own_files(checkout).await?;
    let mut unsaved = Git::new(checkout.path()).repo().await?.unsaved().await?;
    let is_copy = |name: &String| env_files::is_unchanged_copy(main.root(), checkout.path(), name);
    unsaved.untracked.retain(|name| !is_copy(name));
    let id = checkout.id();
    if !unsaved.repositories.is_empty() {
        let names = unsaved.repositories.join(", ");
        let message = format!("Repositories inside `{id}` hold work of their own: {names}");
        return Err(Error::new("nested_work", message)
            .with_hint("Commit and push it there, or move it. `force` cannot save it."));
    }
    if unsaved.is_empty() || force {
        return Ok(Some(unsaved).filter(|it| !it.is_empty()));
    }
    let files = unsaved.changed.union(&unsaved.untracked);
    let mut losses = Vec::from_iter(files.cloned());
    if let more @ 1.. = losses.len().saturating_sub(NAMED_FILES) {
        losses.truncate(NAMED_FILES);
        losses.push(format!("{more} more files"));
    }
    if unsaved.loose_commits > 0 {
        losses.push(format!("{} commits on no branch", unsaved.loose_commits));
    }
    let message = format!("`{id}` has uncommitted work: {}", losses.join(", "));
    Err(Error::new("uncommitted_changes", message)
        .with_hint("Commit it, or pass `force`, which first saves it under a git ref."))
}
