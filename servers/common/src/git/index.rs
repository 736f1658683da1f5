//! Private copies of the index, so that the real one changes all at once or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use grove_mcp::{Error, Result};
use tempfile::{TempDir, TempPath};

use super::{Repo, line, path_line, stdout};
use crate::process::Process;

/// The variable that points git, and its hooks, at a copy.
pub(super) const INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

/// A copy of the index, deleted when dropped.
pub(super) struct ScratchIndex(TempDir);

/// A copy that may replace the index. It holds git's own lock, so no other change can be lost.
pub(super) struct IndexTransaction {
    scratch: ScratchIndex,
    index: PathBuf,
    _lock: TempPath,
}

impl Repo<'_> {
    pub(super) async fn scratch_index(&self) -> Result<ScratchIndex> {
        let index = self.index_path().await?;
        off_thread(move || ScratchIndex::copy(&index, &std::env::temp_dir())).await
    }

    pub(super) async fn index_transaction(&self) -> Result<IndexTransaction> {
        let index = self.index_path().await?;
        off_thread(move || IndexTransaction::begin(index)).await
    }

    async fn index_path(&self) -> Result<PathBuf> {
        let path = stdout(self.read(&["rev-parse", "--git-path", "index"])).await?;
        Ok(self.root.join(path_line(&path)))
    }
}

impl ScratchIndex {
    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join("index")
    }

    /// Runs a command on the copy. It has to succeed.
    pub(super) async fn run(&self, git: Process) -> Result<String> {
        Ok(line(&stdout(git.env(INDEX_VARIABLE, self.path())).await?))
    }

    pub(super) fn copy(index: &Path, parent: &Path) -> io::Result<Self> {
        let scratch = Self(TempDir::with_prefix_in("grove-index-", parent)?);
        // A new repository has no index, which git reads as an empty one.
        if index.try_exists()? {
            // git re-reads files as new as the index. A newer copy would hide their edits.
            let modified = index.metadata()?.modified()?;
            fs::copy(index, scratch.path())?;
            File::open(scratch.path())?.set_modified(modified)?;
        }
        Ok(scratch)
    }
}

impl IndexTransaction {
    pub(super) fn path(&self) -> PathBuf {
        self.scratch.path()
    }

    /// Makes the copy the repository's index.
    pub(super) async fn publish(self) -> Result<()> {
        off_thread(move || {
            let renamed = fs::rename(self.path(), &self.index);
            drop(self);
            renamed
        })
        .await
    }

    fn begin(index: PathBuf) -> io::Result<Self> {
        let git_dir = index.parent().ok_or(io::ErrorKind::NotFound)?;
        let lock = tempfile::Builder::new()
            .prefix("index.lock")
            .rand_bytes(0)
            .tempfile_in(git_dir)?;
        Ok(Self {
            // Beside the index, since a rename cannot cross file systems.
            scratch: ScratchIndex::copy(&index, git_dir)?,
            index,
            _lock: lock.into_temp_path(),
        })
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let result = tokio::task::spawn_blocking(work).await;
    result
        .unwrap_or_else(|panic| Err(panic.into()))
        .map_err(index_error)
}

fn index_error(cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::AlreadyExists {
        return Error::new("repository_busy", "Another git process holds index.lock")
            .with_hint("Try again. If no git is running, ask the user to delete that file.");
    }
    let message = format!("Could not copy or replace git's index: {}", cause.kind());
    Error::new("index_unavailable", message).with_cause(cause)
}
