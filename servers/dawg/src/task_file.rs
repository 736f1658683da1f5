//! `TASK.md`: an issue, its notes and the hooks, written into the worktree for an agent to read.

mod markdown;

use grove_mcp::{Result, grove_type};
use grove_mcp_common::git::Git;

use crate::activity::{Activity, Event, Severity};
use crate::hooks::Hooks;
use crate::ids::IssueRef;
use crate::issues::{Issues, Task};
use crate::notes::{Notes, Todo};
use crate::own_files::{self, TASK_FILE};
use crate::project::{Checkout, Project, WorktreeFile};
use crate::store::{self, Access, FolderLock};
use crate::worktrees::kept;

/// Writes the file. It is dawg's own bookkeeping, so that takes no permit.
#[derive(Debug, Clone)]
pub(crate) struct TaskFile {
    project: Project,
    activity: Activity,
    issues: Issues,
    notes: Notes,
    hooks: Hooks,
}

/// All that an agent needs to work in a worktree.
#[grove_type]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskContext {
    /// The worktree.
    pub worktree_id: String,
    /// Its folder.
    pub worktree_path: String,
    /// The folder with the issue's attachments.
    pub issue_dir: String,
    /// The issue.
    pub task: Task,
    /// The user's directions, which outrank the description.
    pub ai_context: Option<String>,
    /// The checklist.
    pub todos: Vec<Todo>,
}

impl TaskFile {
    pub(crate) fn new(
        project: &Project,
        activity: &Activity,
        issues: &Issues,
        hooks: &Hooks,
    ) -> Self {
        Self {
            project: project.clone(),
            activity: activity.clone(),
            issues: issues.clone(),
            notes: Notes::new(project),
            hooks: hooks.clone(),
        }
    }

    /// Writes the file anew, too.
    pub(crate) async fn context(&self, checkout: &Checkout) -> Result<TaskContext> {
        let id = checkout.id();
        let issue = self.notes.linked_issue(id)?;
        let task = self.issues.task(&issue).await?;
        self.write(checkout, &issue, &task).await?;
        let notes = self.notes.read(&issue)?;
        Ok(TaskContext {
            worktree_id: id.to_string(),
            worktree_path: checkout.path().display().to_string(),
            issue_dir: self.project.issue_folder(&issue).display().to_string(),
            task,
            ai_context: notes.ai_context.map(|note| note.content),
            todos: notes.todos,
        })
    }

    /// Writes it anew, if the issue is stored and has a worktree.
    pub(crate) async fn refresh(&self, issue: &IssueRef) -> Result<()> {
        let id = self.notes.read(issue)?.linked_worktree_id;
        let Some(checkout) = id.and_then(|id| self.project.checkout(&id).ok()) else {
            return Ok(());
        };
        match self.issues.cached(issue)? {
            Some(task) => self.write(&checkout, issue, &task).await,
            None => Ok(()),
        }
    }

    /// After a change to the hooks.
    pub(crate) async fn refresh_all(&self) -> Result<()> {
        for issue in self.notes.links()?.issues.values() {
            self.refresh(issue).await?;
        }
        Ok(())
    }

    async fn write(&self, checkout: &Checkout, issue: &IssueRef, task: &Task) -> Result<()> {
        let git = Git::new(checkout.path());
        let repo = git.repo().await?;
        if !repo.is_tracked(&repo.path(TASK_FILE).await?).await? {
            self.replace(checkout, issue, task)?;
        }
        own_files::hide(&repo).await
    }

    fn replace(&self, checkout: &Checkout, issue: &IssueRef, task: &Task) -> Result<()> {
        let (id, top) = (checkout.id(), checkout.path());
        self.project.prepare()?;
        // With the notes locked, the last to write has seen the last change.
        let _lock = FolderLock::acquire(&self.project.issue_folder(issue))?;
        let text = markdown::render(task, &self.notes.read(issue)?, &self.hooks.config()?);
        let file = top.join(TASK_FILE);
        if file.symlink_metadata().is_ok() {
            if !own_files::includes(top, TASK_FILE) {
                return Ok(());
            }
            if !own_files::is_unedited_task_file(&self.project, id, top) {
                let copy = kept::keep_file(&self.project, id, &file)?;
                let title =
                    format!("The TASK.md of {id} was set aside, since it may have been edited");
                let event = Event::worktree(id, "task_file_kept", Severity::Info, title);
                self.activity
                    .record(event.detail(copy.display().to_string()));
            }
        }
        let _state = FolderLock::acquire(&self.project.state_folder(id))?;
        for path in [file, self.project.file(id, WorktreeFile::TaskFile)] {
            store::replace(&path, text.as_bytes(), Access::OwnerOnly)?;
        }
        Ok(())
    }
}
