//! `.env*` files, which git usually ignores and a new worktree therefore lacks.

#![allow(clippy::disallowed_methods, reason = "this module copies files")]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use grove_mcp::Result;
use grove_mcp_common::unix;
use ignore::{DirEntry, WalkBuilder};

use crate::store::failure;

const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", ".git", ".dawg", "worktrees"];

/// The regular files below `root`, as relative paths. No link is followed.
pub(crate) fn find(root: &Path) -> Vec<PathBuf> {
    let is_entered = |entry: &DirEntry| {
        let is_skipped = SKIPPED_FOLDERS.iter().any(|it| entry.file_name() == *it);
        // A copy in a submodule's empty folder would keep git from checking it out.
        let is_folder = entry.file_type().is_some_and(|it| it.is_dir());
        let is_repository = is_folder && entry.path().join(".git").exists();
        !is_skipped && !is_repository
    };
    let walk = WalkBuilder::new(root)
        .standard_filters(false)
        .filter_entry(is_entered)
        .sort_by_file_name(Ord::cmp)
        .build();
    walk.flatten()
        .filter(|entry| entry.file_type().is_some_and(|it| it.is_file()))
        .filter(|entry| is_named_so(entry.path()))
        .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
        .collect()
}

/// Keeps modes, and overwrites nothing.
pub(crate) fn copy(root: &Path, worktree: &Path) -> Result<()> {
    for name in find(root) {
        let copy = worktree.join(&name);
        // A branch can hold a link that would lead a secret elsewhere.
        let is_behind_link = name.ancestors().any(|it| worktree.join(it).is_symlink());
        if !is_behind_link && !copy.exists() {
            copy_file(&root.join(&name), &copy).map_err(|error| failure("copy", &name, &error))?;
        }
    }
    Ok(())
}

/// Whether a worktree's untracked file of this name is such a copy.
pub(crate) fn has_original(root: &Path, name: &str) -> bool {
    is_named_so(Path::new(name)) && root.join(name).is_file()
}

/// Whether it is one, and still the same as its original.
pub(crate) fn is_unchanged_copy(root: &Path, worktree: &Path, name: &str) -> bool {
    let read = |top: &Path| fs::read(top.join(name)).ok();
    is_named_so(Path::new(name)) && read(root).is_some_and(|it| Some(it) == read(worktree))
}

fn is_named_so(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".env")
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = File::open(from)?;
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let mut copy = unix::create_new(to, original.metadata()?.permissions())?;
    io::copy(&mut original, &mut copy).map(drop)
}
