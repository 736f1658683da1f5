//! The repository's files, reached from a thread that may block.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use grove_mcp::{Error, Result, ResultExt, code};
use ignore::WalkBuilder;

/// Runs `work` off the runtime's thread. Dropping the future ends the work at its next check.
pub(crate) async fn in_background<T: Send + 'static>(
    folder: &Path,
    work: impl FnOnce(&Tree) -> Result<T> + Send + 'static,
) -> Result<T> {
    let waiting = Arc::new(());
    let interest = Interest(Arc::downgrade(&waiting));
    let folder = folder.to_owned();
    let task = tokio::task::spawn_blocking(move || work(&Tree::around(&folder, interest)?));
    task.await.or_fail("internal", "Reading the files failed")?
}

/// Whether anyone still waits for the result.
pub(crate) struct Interest(Weak<()>);

impl Interest {
    pub(crate) fn check(&self) -> Result<()> {
        let waiting = self.0.upgrade().map(drop);
        waiting.or_fail("cancelled", "The call was cancelled")
    }
}

/// The repository that holds the server's folder, or that folder alone if there is none.
pub(crate) struct Tree {
    root: PathBuf,
    current: PathBuf,
    interest: Interest,
    unreadable: RefCell<Vec<String>>,
}

/// The real path of something that exists in a [`Tree`].
#[derive(Clone)]
pub(crate) struct Inside(PathBuf);

impl Inside {
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Tree {
    fn around(folder: &Path, interest: Interest) -> Result<Self> {
        let current = folder.canonicalize();
        let current = current.or_fail(code::NOT_FOUND, "The server's folder is gone")?;
        let root = current.ancestors().find(|path| path.join(".git").exists());
        Ok(Self {
            root: root.unwrap_or(&current).to_owned(),
            current,
            interest,
            unreadable: RefCell::default(),
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn current(&self) -> &Path {
        &self.current
    }

    pub(crate) fn interest(&self) -> &Interest {
        &self.interest
    }

    /// Checks a path that is absolute or relative to the root, after following its links.
    pub(crate) fn resolve(&self, path: &str) -> Result<Inside> {
        let full = self.root.join(path);
        // Judging by the part that exists gives one answer for all that is outside, there or not.
        let mut ancestors = full.ancestors().enumerate();
        let nearest = ancestors.find_map(|(up, path)| Some((up, path.canonicalize().ok()?)));
        let (code, problem) = match nearest.filter(|(_, real)| real.starts_with(&self.root)) {
            Some((0, real)) => return Ok(Inside(real)),
            Some(_) => ("path_not_found", "does not exist"),
            None => ("path_outside_repository", "is outside the repository"),
        };
        Err(Error::new(code, format!("The path '{path}' {problem}"))
            .with_hint("Give a path relative to the repository's root."))
    }

    pub(crate) fn relative(&self, path: &Path) -> String {
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        relative.display().to_string()
    }

    /// The regular files at or below `start`, or else the root, in order of name.
    ///
    /// No link is followed, and nothing that git ignores is listed. Hidden entries and folders
    /// named in `skipped` are left out unless they lie on the way to `start`.
    pub(crate) fn files(
        &self,
        start: Option<&Inside>,
        skipped: &'static [&'static str],
    ) -> Result<impl Iterator<Item = Result<PathBuf>>> {
        let start = start.map_or(&self.root, |start| &start.0).clone();
        let goal = start.clone();
        // Beginning at the root applies every ignore file on the way.
        let walk = WalkBuilder::new(&self.root)
            .hidden(false)
            .parents(false)
            .require_git(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(move |entry| {
                let name = entry.file_name().to_string_lossy();
                let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
                let is_skipped = name.starts_with('.') || (is_folder && skipped.contains(&&*name));
                let is_wanted = entry.path().starts_with(&goal) && !is_skipped;
                name != ".git" && (is_wanted || goal.starts_with(entry.path()))
            })
            .build();
        let entries = walk.filter_map(|entry| entry.map_err(|e| self.note_failure(&e)).ok());
        let mut entries = entries.peekable();
        while entries.next_if(|entry| entry.path() != start).is_some() {}
        if entries.peek().is_none() {
            let message = format!("'{}' is ignored by git", self.relative(&start));
            return Err(Error::new("path_ignored", message));
        }
        Ok(entries.filter_map(|entry| match self.interest.check() {
            Ok(()) => entry.file_type()?.is_file().then(|| Ok(entry.into_path())),
            Err(cancelled) => Some(Err(cancelled)),
        }))
    }

    /// The folders that [`files`](Self::files) has failed to list so far.
    pub(crate) fn unreadable(&self) -> Vec<String> {
        self.unreadable.borrow().clone()
    }

    fn note_failure(&self, error: &ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.note_failure(err),
            ignore::Error::WithPath { path, err } if err.is_io() => {
                self.unreadable.borrow_mut().push(self.relative(path));
            }
            // git too passes over a line of an ignore file that it cannot parse.
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_walk_stops_once_its_call_is_dropped() {
        let (started, has_started) = oneshot::channel();
        let (resume, resumed) = oneshot::channel();
        let (report, reported) = oneshot::channel();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        let call = in_background(folder, |tree| {
            let mut files = tree.files(None, &[])?;
            started.send(files.next().unwrap()).unwrap();
            resumed.blocking_recv().unwrap();
            report.send(files.next().unwrap()).unwrap();
            Ok(())
        });
        tokio::select! {
            first = has_started => assert!(first.unwrap().is_ok()),
            ended = call => panic!("{ended:?}"),
        }
        resume.send(()).unwrap();
        let next = tokio::time::timeout(Duration::from_secs(120), reported).await;
        assert_eq!(next.unwrap().unwrap().unwrap_err().code(), "cancelled");
    }
}
