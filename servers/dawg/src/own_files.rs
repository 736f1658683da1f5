//! The files that dawg puts in a worktree. git ignores them there, as far as that hides nothing else.
//!
//! git has no ignore file for one checkout but `.gitignore`. `info/exclude` is shared by all, a
//! `core.excludesFile` would displace the user's, and a hidden entry in the index stops a merge, a
//! rebase and a stash. So beside a project's own `.gitignore`, TASK.md shows as untracked.

#![allow(clippy::disallowed_methods, reason = "this module reads files")]

use std::path::Path;
use std::{fs, io};

use grove_mcp::{Result, WritePermit};
use grove_mcp_common::git::{Git, Repo};

use crate::config::REMOTE;
use crate::ids::WorktreeId;
use crate::project::{Project, WorktreeFile};
use crate::store::{self, Access};

pub(crate) const TASK_FILE: &str = "TASK.md";
pub(crate) const IGNORE_FILE: &str = ".gitignore";
/// Only dawg uses such names, so all checkouts can share the rule.
const REPORTS: &str = "/.dawg-?*.md";
/// As dawg 0.1.0 spelled it, which marks where that wrote its other lines.
const OLD_REPORTS: &str = "/.dawg-*.md";
const HEADING: &str =
    "# dawg wrote this file. Replace it to start the project's own.\n/.gitignore\n";
/// The last two are where the original dawg keeps hook results.
const FILES: [&str; 3] = [
    "/TASK.md",
    "/hooks/latest-run.json",
    "/hooks/skill-results.json",
];

/// Has git ignore dawg's files in this worktree, and not a user's file of the same name.
pub(crate) async fn hide(worktree: &Repo<'_>) -> Result<()> {
    hide_reports(&worktree.exclude_file().await?)?;
    let top = worktree.root();
    let file = top.join(IGNORE_FILE);
    let present = FILES.into_iter().filter(|it| includes(top, &it[1..]));
    let rules = String::from_iter(present.flat_map(|it| [it, "\n"]));
    let own = (!rules.is_empty()).then(|| format!("{HEADING}{rules}"));
    let text = text_of(&file);
    let wanted = match text.as_deref().map(without_own_rules) {
        None if file.symlink_metadata().is_err() => own,
        Some(Some(rest)) if rest.is_empty() => own,
        // Somebody has added to it, so it is the project's and has to show.
        Some(Some(rest)) => Some(rest),
        None | Some(None) => text.clone(),
    };
    if wanted != text
        && !worktree
            .is_tracked(&worktree.path(IGNORE_FILE).await?)
            .await?
    {
        match wanted {
            Some(rules) => store::replace(&file, rules.as_bytes(), Access::Usual)?,
            None => store::remove(&file)?,
        }
    }
    worktree.configure_worktree(REMOTE).await
}

/// Takes back what a plain `git add -A` has staged of dawg's files.
pub(crate) async fn unstage(permit: &WritePermit, worktree: &Repo<'_>) -> Result<()> {
    for change in worktree.status().await?.staged {
        if change.status == "A" && includes(worktree.root(), &change.path) {
            let file = worktree.path(&change.path).await?;
            worktree.untrack(permit, &file).await?;
        }
    }
    Ok(())
}

fn hide_reports(exclude_file: &Path) -> Result<()> {
    let mut rules = match fs::read(exclude_file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        rules => rules.map_err(|error| store::failure("read", exclude_file, &error))?,
    };
    let mut lines = rules.split(|&byte| byte == b'\n');
    if lines.any(|line| line.trim_ascii_end() == REPORTS.as_bytes()) {
        return Ok(());
    }
    if rules.last().is_some_and(|&byte| byte != b'\n') {
        rules.push(b'\n');
    }
    rules.extend(REPORTS.bytes().chain(*b"\n"));
    store::rewrite(exclude_file, &rules, Access::Usual)
}

/// What others have written in a `.gitignore`. `None` if dawg has written nothing there.
fn without_own_rules(text: &str) -> Option<String> {
    let (before, mut after) = text.split_once(HEADING)?;
    for rule in FILES {
        after = after.strip_prefix(&format!("{rule}\n")).unwrap_or(after);
    }
    Some(format!("{before}{after}"))
}

/// Whether the file of this name, from the worktree's top, is one of dawg's.
pub(crate) fn includes(top: &Path, name: &str) -> bool {
    let text = || text_of(&top.join(name));
    match name {
        TASK_FILE => text().is_some_and(|it| says_it_is_generated(&it)),
        IGNORE_FILE => text()
            .and_then(|it| without_own_rules(&it))
            .is_some_and(|it| it.is_empty()),
        "hooks/latest-run.json" => text().is_some_and(|it| it.contains("\"worktreeId\"")),
        "hooks/skill-results.json" => text().is_some_and(|it| it.contains("\"skillName\"")),
        _ => name.starts_with(".dawg-") && name.ends_with(".md") && !name.contains('/'),
    }
}

/// Whether the `TASK.md` in `top` is as dawg last wrote it, and so holds nothing of its own.
pub(crate) fn is_unedited_task_file(project: &Project, id: &WorktreeId, top: &Path) -> bool {
    let written = text_of(&project.file(id, WorktreeFile::TaskFile));
    written.is_some() && written == text_of(&top.join(TASK_FILE))
}

/// dawg 0.1.0 hid its files through `info/exclude`, and so hid users' files in every checkout.
pub(crate) async fn take_back_shared_rules(project: &Project) -> Result<()> {
    let file = Git::new(project.root())
        .repo()
        .await?
        .exclude_file()
        .await?;
    let mended = || without_own_lines(&fs::read(&file).ok()?);
    if mended().is_none() {
        return Ok(());
    }
    // First, so that no file of dawg's shows in between.
    for checkout in project.checkouts()? {
        // A worktree that git cannot open shows no files at all.
        if let Ok(worktree) = Git::new(checkout.path()).repo().await {
            hide(&worktree).await?;
        }
    }
    mended().map_or(Ok(()), |rules| store::rewrite(&file, &rules, Access::Usual))
}

/// `None` if dawg has added none.
///
/// dawg added each line at most once, at the end, and the one for reports with the first others
/// or before them. So a line that stands apart above that one is the user's.
fn without_own_lines(rules: &[u8]) -> Option<Vec<u8>> {
    let mut lines = Vec::from_iter(rules.split_inclusive(|&byte| byte == b'\n'));
    let is = |line: &[u8], rule: &str| line.trim_ascii_end() == rule.as_bytes();
    let reports = lines.iter().position(|line| is(line, OLD_REPORTS))?;
    let is_like_own = |line: &&&[u8]| FILES.iter().any(|rule| is(line, rule));
    let first = reports
        - lines[..reports]
            .iter()
            .rev()
            .take_while(is_like_own)
            .count();
    for rule in FILES.into_iter().chain([OLD_REPORTS]) {
        let found = lines.iter().position(|line| is(line, rule));
        if let Some(index) = found.filter(|&index| index >= first) {
            lines.remove(index);
        }
    }
    Some(lines.concat())
}

/// dawg's has a line of its own, below which an agent may have written. The original dawg's says
/// on its last line that it is generated.
fn says_it_is_generated(text: &str) -> bool {
    let last = text.trim_end().lines().next_back().unwrap_or_default();
    let last = last.trim_matches(['*', '_', '.', ' ']).to_lowercase();
    let is_originals = last == "auto-generated"
        || last.contains("generated")
            && (last.contains("by dawg") || text.contains("\n**Source:** "));
    is_originals
        || text
            .lines()
            .any(|it| it.starts_with("dawg generates this file"))
}

/// dawg writes no links.
fn text_of(path: &Path) -> Option<String> {
    let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
    is_file.then(|| store::read_text(path).ok()?)?
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_dawgs_lines_are_taken_back() {
        for (rules, left) in [
            ("a\n/.dawg-*.md\n/TASK.md\nb", Some("a\nb")),
            ("a\r\n/.dawg-*.md\r\nb\r\n/TASK.md\r\n", Some("a\r\nb\r\n")),
            ("/TASK.md\n/hooks/latest-run.json\n/.dawg-*.md\n", Some("")),
            ("/TASK.md\na\n/.dawg-*.md\n", Some("/TASK.md\na\n")),
            ("/.dawg-*.md\n/TASK.md\n/TASK.md\n", Some("/TASK.md\n")),
            ("/TASK.md\nTASK.md\n", None),
        ] {
            let mended = super::without_own_lines(rules.as_bytes());
            assert_eq!(mended.as_deref(), left.map(str::as_bytes), "{rules}");
        }
    }
}
