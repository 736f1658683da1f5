//! The project's own Prettier. No package runner is involved, so nothing is ever downloaded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grove_mcp::{Error, Result, WritePermit};
use grove_mcp_common::process::Process;

use crate::changes::{has_extension, plain_file_size};
use crate::credentials;

const DEADLINE: Duration = Duration::from_secs(120);
/// Keeps a command line within the system's limit.
const FILES_PER_RUN: usize = 500;
const EXTENSIONS: [&str; 16] = [
    "cjs", "css", "html", "js", "json", "jsx", "md", "mdx", "mjs", "postcss", "scss", "svelte",
    "ts", "tsx", "yaml", "yml",
];

/// Prettier, as installed at the root of a repository.
pub(crate) struct Formatter<'a> {
    root: &'a Path,
    program: PathBuf,
}

impl<'a> Formatter<'a> {
    pub(crate) async fn installed_in(root: &'a Path) -> Option<Self> {
        let program = root.join("node_modules/.bin/prettier");
        let installed = tokio::fs::try_exists(&program).await.unwrap_or(false);
        installed.then_some(Self { root, program })
    }

    /// Prettier's complaint about `files`, if it has one.
    pub(crate) async fn check(&self, files: &BTreeSet<String>) -> Result<Option<String>> {
        self.run("--check", files).await
    }

    /// Rewrites `files` in the work tree.
    pub(crate) async fn write(&self, permit: &WritePermit, files: &BTreeSet<String>) -> Result<()> {
        permit.try_spend()?;
        let Some(complaint) = self.run("--write", files).await? else {
            return Ok(());
        };
        let message = format!("Nothing was committed, since Prettier failed: {complaint}");
        Err(Error::new("format_failed", message))
    }

    #[expect(clippy::disallowed_methods, reason = "the back end for formatting")]
    async fn run(&self, mode: &str, files: &BTreeSet<String>) -> Result<Option<String>> {
        for batch in Vec::from_iter(files).chunks(FILES_PER_RUN) {
            let prettier = Process::new(&self.program, DEADLINE)
                .current_dir(self.root)
                .args([mode, "--ignore-unknown"])
                // The prefix keeps a name from being read as an option.
                .args(batch.iter().map(|file| format!("./{file}")));
            let output = credentials::withhold(prettier, &[]).run().await?;
            if !output.status.success() {
                let complaint = format!("{}\n{}", output.stdout_tail(), output.stderr);
                return Ok(Some(complaint.trim().to_owned()));
            }
        }
        Ok(None)
    }
}

/// Those of `files` that Prettier should be given.
pub(crate) async fn formattable(root: &Path, files: BTreeSet<String>) -> BTreeSet<String> {
    let mut kept = BTreeSet::new();
    for file in files {
        if has_extension(&file, &EXTENSIONS) && plain_file_size(root, &file).await.is_some() {
            kept.insert(file);
        }
    }
    kept
}
