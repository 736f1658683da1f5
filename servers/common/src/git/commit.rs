//! Staging and committing as one step.

use std::collections::HashSet;

use grove_mcp::{Error, Result, WritePermit};

use super::index::{INDEX_VARIABLE, IndexTransaction};
use super::{Repo, RepoPath, checked, failure, stdout, unreadable};
use crate::process::{Process, TIMED_OUT};

/// A commit that was just made.
#[derive(Debug)]
pub struct NewCommit {
    /// The full id.
    pub hash: String,
    /// The message as recorded, with any changes that hooks made.
    pub message: String,
}

impl Repo<'_> {
    /// Stages `files`, then commits all that is staged, with the user's hooks.
    ///
    /// If no commit results, the index stays as it was.
    pub async fn commit(
        &self,
        permit: &WritePermit,
        message: &str,
        files: &[RepoPath],
    ) -> Result<NewCommit> {
        self.commit_except(permit, message, files, &[]).await
    }

    /// The same, but of what is below `files`, `untracked` is not staged.
    pub async fn commit_except(
        &self,
        permit: &WritePermit,
        message: &str,
        files: &[RepoPath],
        untracked: &[String],
    ) -> Result<NewCommit> {
        let _turn = self.git.commit_turn.lock().await;
        permit.spend();
        let index = self.index_transaction().await?;
        let parent = self.head_or_empty_tree().await?;
        self.stage(&index, &parent, files, untracked).await?;
        self.require_changes(&index, &parent).await?;

        let commit = self
            .write(&["-c", "i18n.commitEncoding=UTF-8"])
            .args(["-c", "diff.orderFile=/dev/null", "commit", "--quiet"])
            .args(["--cleanup=whitespace", &format!("--message={message}")])
            .env(INDEX_VARIABLE, index.path());
        match commit.run().await {
            Ok(output) if output.status.success() => {}
            Ok(output) => return Err(failure("commit_failed", "Nothing was committed", &output)),
            // A post-commit hook can hang when the commit already stands.
            Err(e) if e.code() == TIMED_OUT && self.head_or_empty_tree().await? != parent => {}
            Err(e) => return Err(e),
        }
        index.publish().await?;
        self.newest_commit().await
    }

    async fn stage(
        &self,
        index: &IndexTransaction,
        head: &str,
        files: &[RepoPath],
        except: &[String],
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        // `git add` refuses a file whose deletion is staged already.
        let list_deleted = ["--diff-filter=D", "--name-only", "-z"];
        let deleted = stdout(self.staged_diff(index, head, &list_deleted)).await?;
        let deleted: HashSet<&[u8]> = deleted.split(|&byte| byte == 0).collect();
        let mut pathspecs = Vec::new();
        for file in files {
            if !deleted.contains(file.0.as_os_str().as_encoded_bytes()) || self.has(file).await {
                pathspecs.push(file.pathspec());
            }
        }

        pathspecs.extend(
            except
                .iter()
                .map(|it| format!(":(exclude,literal){it}").into()),
        );
        let add = self.write(&["add", "--"]).args(pathspecs);
        let output = add.env(INDEX_VARIABLE, index.path()).run().await?;
        if !output.status.success() {
            return Err(failure("stage_failed", "Nothing was staged", &output)
                .with_hint("Paths are relative to the repository's root, and are not patterns."));
        }
        Ok(())
    }

    async fn require_changes(&self, index: &IndexTransaction, head: &str) -> Result<()> {
        let output = self.staged_diff(index, head, &["--quiet"]).run().await?;
        if output.status.code() == Some(1) {
            return Ok(());
        }
        checked(output)?;
        // A merge has to be recorded even if it changes no file.
        if self.resolve("MERGE_HEAD").await?.is_some() {
            return Ok(());
        }
        Err(Error::new("nothing_staged", "No staged changes to commit")
            .with_hint("Name the changed files to commit."))
    }

    fn staged_diff(&self, index: &IndexTransaction, head: &str, options: &[&str]) -> Process {
        self.read(&["diff-index", "--cached", "--ita-invisible-in-index"])
            .args(options)
            .args(["--ignore-submodules=none", head, "--"])
            .env(INDEX_VARIABLE, index.path())
    }

    async fn newest_commit(&self) -> Result<NewCommit> {
        let only_one = ["--max-count=1".to_owned()];
        let record = self.format_history("%H %B", &only_one).await?;
        let (hash, message) = record
            .split_once(' ')
            .ok_or_else(|| unreadable("the new commit"))?;
        Ok(NewCommit {
            hash: hash.to_owned(),
            message: message.trim_end().to_owned(),
        })
    }
}
