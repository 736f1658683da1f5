//! Which files git follows, and which it passes over.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use grove_mcp::{Result, ResultExt, WritePermit};

use super::{Repo, RepoPath, path_line, stdout};

impl Repo<'_> {
    /// Whether the index has this path.
    pub async fn is_tracked(&self, path: &RepoPath) -> Result<bool> {
        let list = self.read(&["ls-files", "--"]).args([path.pathspec()]);
        Ok(!stdout(list).await?.is_empty())
    }

    /// Stages these files.
    pub async fn add(&self, permit: &WritePermit, files: &[RepoPath]) -> Result<()> {
        permit.spend();
        let add = self
            .write(&["add", "--"])
            .args(files.iter().map(RepoPath::pathspec));
        stdout(add).await.map(drop)
    }

    /// Has this clone ignore a server's own files, in all of its worktrees. No tracked file changes.
    pub async fn exclude(&self, patterns: &[&str]) -> Result<()> {
        let locate = self.read(&["rev-parse", "--git-path", "info/exclude"]);
        let path = self.root.join(path_line(&stdout(locate).await?));
        let message = format!("Cannot write {}", path.display());
        add_lines(&path, patterns).or_fail("git_failed", message)
    }
}

fn add_lines(path: &Path, lines: &[&str]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let missing = lines
        .iter()
        .filter(|line| text.lines().all(|it| it != **line));
    let mut added = String::from_iter(missing.flat_map(|line| [line, "\n"]));
    if !added.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        added.insert(0, '\n');
    }
    file.write_all(added.as_bytes())
}
