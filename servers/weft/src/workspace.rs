//! The files of the workspace, reached only through a handle on its folder.

mod edit;
mod entry;
mod part;
mod root;
mod unix;

use std::path::{Path, PathBuf};

use grove_mcp::{Result, ResultExt, WritePermit};

use self::entry::Entry;
pub(crate) use self::part::{PART_BYTES, Part};
use self::root::Root;

/// The folder that the file tools are confined to.
#[derive(Clone, Debug)]
pub(crate) struct Workspace(PathBuf);

/// One name in a folder.
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) is_dir: bool,
    pub(crate) size: u64,
}

impl Workspace {
    pub(crate) fn new(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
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

    pub(crate) async fn write(&self, permit: &WritePermit, path: &str, text: String) -> Result<()> {
        self.change(permit, path, |_| Ok(text)).await
    }

    /// Replaces the one occurrence of `old`.
    pub(crate) async fn edit(
        &self,
        permit: &WritePermit,
        path: &str,
        old: String,
        new: String,
    ) -> Result<()> {
        self.change(permit, path, move |entry| {
            edit::replace_once(&entry.read_whole()?, &old, &new)
        })
        .await
    }

    /// Adds text after an empty line, or starts the file with it.
    pub(crate) async fn append_paragraph(
        &self,
        permit: &WritePermit,
        path: &str,
        paragraph: String,
    ) -> Result<()> {
        self.change(permit, path, move |entry| match entry.read_whole() {
            Ok(text) => Ok(edit::append_paragraph(text, &paragraph)),
            Err(error) if error.code() == "not_found" => Ok(paragraph),
            Err(error) => Err(error),
        })
        .await
    }

    async fn change(
        &self,
        permit: &WritePermit,
        path: &str,
        new_text: impl FnOnce(&Entry<'_>) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        permit.spend();
        self.with(path, |entry| {
            let _turn = entry.wait_for_turn()?;
            entry.replace(&new_text(entry)?)
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Entry<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, path) = (self.0.clone(), path.to_owned());
        tokio::task::spawn_blocking(move || work(&Entry::find(&Root::open(&folder)?, &path)?))
            .await
            .or_fail("internal", "Work on the file broke off")?
    }
}
