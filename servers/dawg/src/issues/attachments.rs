//! Downloads the files of a stored Jira issue into its folder.

use std::path::{Path, PathBuf};

use grove_mcp::{Result, WritePermit};

use super::{Issues, JiraAttachment, JiraIssue};
use crate::ids::{IssueRef, Source};
use crate::store::{self, Access, FolderLock};

const MAX_FILES: usize = 50;
const MAX_FILE_BYTES: usize = 25 << 20;
const MAX_NAME_BYTES: usize = 200;

impl Issues {
    /// A file that cannot be had is left without a `localPath`, and stops no other.
    pub(crate) async fn download_attachments(
        &self,
        permit: &WritePermit,
        issue: &IssueRef,
    ) -> Result<()> {
        if issue.source() != Source::Jira {
            return Ok(());
        }
        let file = self.copy::<JiraIssue>(issue);
        let Some(mut stored) = file.read()? else {
            return Ok(());
        };
        let folder = self.project.issue_folder(issue).join("attachments");
        for index in 0..stored.attachments.len().min(MAX_FILES) {
            let attachment = &mut stored.attachments[index];
            if attachment.size > MAX_FILE_BYTES as u64 || Path::new(&attachment.local_path).exists()
            {
                continue;
            }
            permit.spend();
            match self.download(attachment, &folder).await {
                Ok(path) => attachment.local_path = path.display().to_string(),
                Err(error) => {
                    tracing::warn!("`{}` is not downloaded: {error}", attachment.filename)
                }
            }
            file.write(&stored)?;
        }
        Ok(())
    }

    async fn download(&self, attachment: &JiraAttachment, folder: &Path) -> Result<PathBuf> {
        let bytes = self
            .jira()
            .await?
            .download(attachment, MAX_FILE_BYTES)
            .await?;
        let _lock = FolderLock::acquire(folder)?;
        let path = unused_path(folder, &attachment.filename);
        store::replace(&path, &bytes, Access::Usual).map(|()| path)
    }
}

pub(super) fn keep_downloads(earlier: &JiraIssue, fetched: &mut JiraIssue) {
    for new in &mut fetched.attachments {
        let is_same = |old: &&JiraAttachment| {
            old.id == new.id || (old.id.is_empty() && old.filename == new.filename)
        };
        if let Some(old) = earlier.attachments.iter().find(is_same) {
            new.local_path.clone_from(&old.local_path);
        }
    }
}

/// Whoever attached the file chose its name, so that is cut down to one plain component.
fn unused_path(folder: &Path, filename: &str) -> PathBuf {
    let name = filename.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(char::is_control, "_");
    let name = name[name.ceil_char_boundary(name.len().saturating_sub(MAX_NAME_BYTES))..]
        .trim_start_matches(['.', ' ']);
    let name = if name.is_empty() { "attachment" } else { name };
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let (mut path, mut copies) = (folder.join(name), 0);
    while path.exists() {
        copies += 1;
        path = folder.join(format!("{stem}_{copies}{extension}"));
    }
    path
}
