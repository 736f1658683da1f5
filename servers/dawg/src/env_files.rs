//! `.env*` files, which git usually ignores and a new worktree therefore lacks.

#![allow(clippy::disallowed_methods, reason = "this module copies files")]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use grove_mcp::Result;
use grove_mcp_common::unix;
use ignore::{DirEntry, WalkBuilder};

use crate::ids::WorktreeId;
use crate::project::{Project, WorktreeFile};
use crate::store::{StateFile, failure};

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

/// Keeps modes, and overwrites nothing. `root` is the top of the main checkout.
pub(crate) fn copy(project: &Project, root: &Path, id: &WorktreeId) -> Result<()> {
    let (worktree, mut names) = (project.worktree_folder(id), find(root));
    names.retain(|name| {
        // A branch can hold a link that would lead a secret elsewhere.
        let is_behind_link = name.ancestors().any(|it| worktree.join(it).is_symlink());
        !is_behind_link && !worktree.join(name).exists()
    });
    record(project, id).write(&names.iter().map(|it| it.display().to_string()).collect())?;
    for name in names {
        copy_file(root, &worktree, &name).map_err(|error| failure("copy", &name, &error))?;
    }
    Ok(())
}

/// The files that were copied. They are secrets still when their originals have gone.
pub(crate) fn copies(project: &Project, id: &WorktreeId) -> Result<Vec<String>> {
    record(project, id).read_or_default()
}

fn record(project: &Project, id: &WorktreeId) -> StateFile<Vec<String>> {
    StateFile::new(project.file(id, WorktreeFile::EnvCopies))
}

/// Whether a worktree's untracked file of this name is such a copy.
pub(crate) fn has_original(root: &Path, name: &str) -> bool {
    is_named_so(Path::new(name)) && root.join(name).is_file()
}

/// Whether it is one, and still the same as its original.
pub(crate) fn is_unchanged_copy(root: &Path, worktree: &Path, name: &Path) -> bool {
    // An original that is a link may lead to this very file, and a pipe would never end.
    let read = |top: &Path| {
        let file = top.join(name);
        let is_plain = file.is_file()
            && !name
                .ancestors()
                .any(|it| !it.as_os_str().is_empty() && top.join(it).is_symlink());
        is_plain.then(|| fs::read(file).ok())?
    };
    is_named_so(name) && read(root).is_some_and(|it| Some(it) == read(worktree))
}

pub(crate) fn is_named_so(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".env")
}

fn copy_file(root: &Path, worktree: &Path, name: &Path) -> io::Result<()> {
    let mut original = File::open(root.join(name))?;
    let folders = Vec::from_iter(name.ancestors().skip(1));
    for folder in folders
        .iter()
        .rev()
        .filter(|it| !worktree.join(it).exists())
    {
        // A private folder may be all that guards the original.
        let permissions = root.join(folder).metadata()?.permissions();
        let permissions = if permissions.readonly() {
            unix::mode(0o700)
        } else {
            permissions
        };
        fs::create_dir(worktree.join(folder))?;
        fs::set_permissions(worktree.join(folder), permissions)?;
    }
    let mut copy = unix::create_new(&worktree.join(name), original.metadata()?.permissions())?;
    io::copy(&mut original, &mut copy).map(drop)
}
