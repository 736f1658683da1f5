//! `TASK.md`: an issue, its notes and the hooks, written into the worktree for an agent to read.

mod markdown;

use grove_mcp::{Result, grove_type};
use grove_mcp_common::git::Git;

use crate::hooks::Hooks;
use crate::ids::IssueRef;
use crate::issues::{Issues, Task};
use crate::notes::{Notes, Todo};
use crate::project::{Checkout, Project};
use crate::store::{self, Access, FolderLock};

const FILE_NAME: &str = "TASK.md";
const TASK_PATTERN: &str = "/TASK.md";
const REPORT_PATTERN: &str = "/.dawg-*.md";
/// Where the original dawg keeps hook results.
const RESULT_FILES: [&str; 2] = ["/hooks/latest-run.json", "/hooks/skill-results.json"];

/// Writes the file. It is dawg's own bookkeeping, so that takes no permit.
#[derive(Debug, Clone)]
pub(crate) struct TaskFile {
    project: Project,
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
    pub(crate) fn new(project: &Project, issues: &Issues, hooks: &Hooks) -> Self {
        Self {
            project: project.clone(),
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
        if repo.is_tracked(&repo.path(FILE_NAME).await?).await? {
            return Ok(());
        }
        repo.exclude(&[TASK_PATTERN]).await?;
        // With the notes locked, the last to write has seen the last change.
        let _lock = FolderLock::acquire(&self.project.issue_folder(issue))?;
        let text = markdown::render(task, &self.notes.read(issue)?, &self.hooks.config()?);
        let file = checkout.path().join(FILE_NAME);
        store::replace(&file, text.as_bytes(), Access::Usual)
    }
}

/// Has git ignore what dawg writes into a checkout, so that it is neither committed nor missed.
pub(crate) async fn hide_own_files(checkout: &Checkout) -> Result<()> {
    let exists = |pattern: &&str| checkout.path().join(&pattern[1..]).exists();
    let mut patterns = Vec::from_iter(RESULT_FILES.into_iter().filter(exists));
    patterns.push(REPORT_PATTERN);
    // The original dawg leaves its TASK.md untracked, and says in it that it is generated.
    let task = store::read_text(&checkout.path().join(FILE_NAME)).unwrap_or_default();
    if task.is_some_and(|text| text.to_lowercase().contains("generate")) {
        patterns.push(TASK_PATTERN);
    }
    Git::new(checkout.path())
        .repo()
        .await?
        .exclude(&patterns)
        .await
}
