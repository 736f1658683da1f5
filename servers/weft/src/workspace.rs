//! The files of the workspace, reached only through a handle on its folder.

mod change;
mod edit;
mod entry;
mod hard_links;
mod part;
mod protection;
mod root;
mod turn;
mod unix;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use grove_mcp::{Context, Error, Result, ResultExt, WritePermit, code};

pub(crate) use self::change::Changed;
use self::change::{Basis, Change};
use self::entry::Entry;
pub(crate) use self::part::{PART_BYTES, Part};
use self::protection::Protection;
use self::root::Root;
use self::turn::Queue;
use crate::Setup;

/// The folder that the file tools are confined to.
#[derive(Clone, Debug)]
pub(crate) struct Workspace {
    folder: PathBuf,
    protection: Arc<Protection>,
    queue: Arc<Queue>,
}

/// One name in a folder.
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) is_dir: bool,
    pub(crate) size: u64,
}

impl Workspace {
    pub(crate) fn new(setup: &Setup) -> Self {
        Self {
            folder: setup.workspace.clone(),
            protection: Arc::new(Protection::new(&setup.config)),
            queue: Arc::default(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Reads at most `limit` bytes from `offset` on, and nothing else of the file.
    pub(crate) async fn read_part(&self, path: &str, offset: u64, limit: usize) -> Result<Part> {
        self.with(path, move |entry| entry.read_part(offset, limit))
            .await
    }

    pub(crate) async fn read_whole(&self, path: &str) -> Result<String> {
        self.with(path, |entry| entry.read_whole()).await
    }

    /// The contents of a folder, in byte order of their names.
    pub(crate) async fn list(&self, path: &str) -> Result<Vec<Listed>> {
        self.with(path, |entry| entry.list()).await
    }

    pub(crate) async fn write(
        &self,
        permit: &WritePermit,
        context: &Context,
        path: &str,
        text: String,
    ) -> Result<Changed> {
        let basis = Basis::Anything;
        self.change(permit, context, path, |_| Ok(Change { text, basis }))
            .await
    }

    /// Replaces the one occurrence of `old`.
    pub(crate) async fn edit(
        &self,
        permit: &WritePermit,
        context: &Context,
        path: &str,
        old: String,
        new: String,
    ) -> Result<Changed> {
        self.change(permit, context, path, move |entry| {
            let before = entry.read_whole()?;
            Ok(Change {
                text: edit::replace_once(&before, &old, &new)?,
                basis: Basis::Text(before),
            })
        })
        .await
    }

    /// Adds text after an empty line, or starts the file with it.
    pub(crate) async fn append_paragraph(
        &self,
        permit: &WritePermit,
        context: &Context,
        path: &str,
        paragraph: String,
    ) -> Result<Changed> {
        self.change(permit, context, path, move |entry| {
            match entry.read_whole() {
                Ok(before) => Ok(Change {
                    text: edit::append_paragraph(before.clone(), &paragraph),
                    basis: Basis::Text(before),
                }),
                Err(error) if error.code() == code::NOT_FOUND => Ok(Change {
                    text: paragraph,
                    basis: Basis::NoFile,
                }),
                Err(error) => Err(error),
            }
        })
        .await
    }

    /// A change whose caller has stopped waiting does not begin, since its text may be stale.
    async fn change(
        &self,
        permit: &WritePermit,
        context: &Context,
        path: &str,
        plan: impl FnOnce(&Entry<'_>) -> Result<Change> + Send + 'static,
    ) -> Result<Changed> {
        let folder = self.with(".", |entry| entry.open_workspace());
        let turn = tokio::select! {
            biased;
            () = context.cancelled() => return Err(cancelled()),
            turn = self.queue.wait(folder) => turn?,
        };
        let (permit, context) = (permit.clone(), context.clone());
        let protection = Arc::clone(&self.protection);
        self.with(path, move |entry| {
            let _turn = turn;
            entry.check(&protection)?;
            plan(entry)?.apply(entry, &protection, || {
                if context.is_cancelled() {
                    return Err(cancelled());
                }
                permit.try_spend()
            })
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Entry<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, path) = (self.folder.clone(), path.to_owned());
        tokio::task::spawn_blocking(move || work(&Entry::find(&Root::open(&folder)?, &path)?))
            .await
            .or_fail("internal", "Work on the file broke off")?
    }
}

fn cancelled() -> Error {
    Error::new(
        "cancelled",
        "The call was cancelled before the file was changed",
    )
}
