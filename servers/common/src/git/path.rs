//! Paths from a caller, confined to the repository.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use grove_mcp::{Error, Result};

use super::Repo;

/// A file or folder inside the repository, relative to its root.
///
/// The check is on the text. That is enough for git, which does not follow symbolic links.
#[derive(Debug, Clone)]
pub struct RepoPath(pub(super) PathBuf);

impl Repo<'_> {
    /// Checks a path that is absolute or relative to the repository's root.
    pub fn path(&self, path: &str) -> Result<RepoPath> {
        let mut absolute = PathBuf::new();
        for component in self.root.join(path).components() {
            if component == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(component);
            }
        }
        match absolute.strip_prefix(&self.root) {
            Ok(relative) => Ok(RepoPath(relative.to_owned())),
            Err(_) => Err(Error::new(
                "path_outside_repository",
                format!("The path '{path}' is outside the repository"),
            )
            .with_hint("Give a path relative to the repository's root.")),
        }
    }
}

impl RepoPath {
    /// The path in a form in which `*`, `[id]` and a leading `:` mean only themselves.
    ///
    /// `--literal-pathspecs` would do the same, but hooks inherit it, and their globs would break.
    pub(super) fn pathspec(&self) -> OsString {
        let mut pathspec = OsString::from(":(literal)");
        pathspec.push(Path::new(".").join(&self.0));
        pathspec
    }
}
