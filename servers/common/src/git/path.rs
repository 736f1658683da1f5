//! Paths from a caller, confined to the repository.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use grove_mcp::{Error, Result};

use super::Repo;
use crate::unix;

const MAX_PATH_BYTES: usize = 4096;

/// A file or folder inside the repository, relative to its root.
///
/// The check is on the text. That is enough for git, which does not follow symbolic links.
#[derive(Debug, Clone)]
pub struct RepoPath(pub(super) PathBuf);

impl Repo<'_> {
    /// Checks a path that is absolute or relative to the repository's root.
    pub async fn path(&self, path: &str) -> Result<RepoPath> {
        if path.len() > MAX_PATH_BYTES {
            let message = format!("A path is over {MAX_PATH_BYTES} bytes long");
            return Err(Error::new("path_too_long", message));
        }
        let mut absolute = PathBuf::new();
        for component in self.root.join(path).components() {
            if component == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(component);
            }
        }
        let root = self.root_within(&absolute).await;
        match absolute.strip_prefix(root) {
            Ok(relative) => Ok(RepoPath(relative.to_owned())),
            Err(_) => Err(Error::new(
                "path_outside_repository",
                format!("The path '{path}' is outside the repository"),
            )
            .with_hint("Give a path relative to the repository's root.")),
        }
    }

    /// Whether the work tree has anything at `path`.
    pub async fn has(&self, path: &RepoPath) -> bool {
        let metadata = tokio::fs::symlink_metadata(self.root.join(&path.0));
        metadata.await.is_ok()
    }

    /// The root as `path` spells it, since users may reach it through a symbolic link.
    async fn root_within<'a>(&'a self, path: &'a Path) -> &'a Path {
        if !path.starts_with(&self.root) {
            for ancestor in path.ancestors() {
                let real = tokio::fs::canonicalize(ancestor).await;
                if real.is_ok_and(|real| real == self.root) {
                    return ancestor;
                }
            }
        }
        &self.root
    }
}

impl RepoPath {
    /// A path that git has listed.
    pub(super) fn listed(path: &[u8]) -> Self {
        Self(unix::path_from(path).to_owned())
    }

    /// The path in a form in which `*`, `[id]` and a leading `:` mean only themselves.
    ///
    /// `--literal-pathspecs` would do the same, but hooks inherit it, and their globs would break.
    pub(super) fn pathspec(&self) -> OsString {
        let mut pathspec = OsString::from(":(literal)");
        pathspec.push(Path::new(".").join(&self.0));
        pathspec
    }
}
