//! Notes that outlast a conversation, in one Markdown file of the workspace.

use std::path::PathBuf;

use grove_mcp::{Context, Result, WritePermit, code};

use crate::workspace::{Changed, PART_BYTES, Part, Workspace};

const FILE: &str = "memory/MEMORY.md";

pub(crate) struct Memory(pub(crate) Workspace);

impl Memory {
    pub(crate) fn path(&self) -> PathBuf {
        self.0.folder().join(FILE)
    }

    /// `None` until something has been written.
    pub(crate) async fn read(&self, offset: u64) -> Result<Option<Part>> {
        if_present(self.0.read_part(FILE, offset, PART_BYTES).await)
    }

    /// The paragraphs that contain `query`, in any letter case.
    pub(crate) async fn search(&self, query: &str) -> Result<Option<Vec<String>>> {
        let query = query.replace("\r\n", "\n").to_lowercase();
        let text = if_present(self.0.read_whole(FILE).await)?;
        Ok(text.map(|text| {
            let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').lines());
            lines
                .split(|line| line.trim().is_empty())
                .map(|paragraph| paragraph.join("\n").trim().to_owned())
                .filter(|paragraph| paragraph.to_lowercase().contains(&query))
                .collect()
        }))
    }

    pub(crate) async fn append(
        &self,
        permit: &WritePermit,
        context: &Context,
        text: String,
    ) -> Result<Changed> {
        self.0.append_paragraph(permit, context, FILE, text).await
    }

    pub(crate) async fn overwrite(
        &self,
        permit: &WritePermit,
        context: &Context,
        text: String,
    ) -> Result<Changed> {
        self.0.write(permit, context, FILE, text).await
    }
}

fn if_present<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == code::NOT_FOUND => Ok(None),
        outcome => outcome.map(Some),
    }
}
