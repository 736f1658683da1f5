//! `.dawg/removed/`, where the files that git does not have wait until the user deletes them.
//!
//! A worktree is moved there whole, in one step, and only then is what can be had again deleted.
//! So a failure or a kill at any point leaves too much, and never too little.

#![allow(
    clippy::disallowed_methods,
    reason = "this module moves and deletes files"
)]

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use grove_mcp::Result;
use grove_mcp_common::git::Inventory;
use grove_mcp_common::unix;
use ignore::{DirEntry, WalkBuilder};
use jiff::Timestamp;
use uuid::Uuid;

use crate::env_files;
use crate::ids::WorktreeId;
use crate::own_files::{self, TASK_FILE};
use crate::project::Project;
use crate::store::{self, Access, failure};

/// How a `CACHEDIR.TAG` begins, by the Cache Directory Tagging Specification.
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

const HISTORIES: &str = ".git-modules";

/// An unused path in a private folder, to which `source` can be renamed.
pub(super) fn place_for(project: &Project, id: &WorktreeId, source: &Path) -> Result<PathBuf> {
    let place = unused_path(&project.path("removed"), id)?;
    // A link or a mount can put the worktrees on another file system, which no rename can leave.
    let probe = source.with_file_name(format!(".dawg-{}", Uuid::new_v4()));
    fs::write(&probe, b"").map_err(|error| failure("write", &probe, &error))?;
    match fs::rename(&probe, &place) {
        Ok(()) => store::remove(&place).map(|()| place),
        Err(_) => {
            store::remove(&probe)?;
            unused_path(&source.with_file_name(".dawg-removed"), id)
        }
    }
}

/// Moves one file of a worktree aside, and returns where it is.
pub(crate) fn keep_file(project: &Project, id: &WorktreeId, file: &Path) -> Result<PathBuf> {
    let file = file
        .canonicalize()
        .map_err(|error| failure("open", file, &error))?;
    let folder = place_for(project, id, file.parent().unwrap_or(&file))?;
    store::private_folder(&folder)?;
    let kept = folder.join(file.file_name().unwrap_or_default());
    rename(&file, &kept).map(|()| kept)
}

/// Moves the history of submodules out of git's record of a worktree: into `folder` if it can go
/// there, and else into a new one. Returns where it is.
pub(super) fn keep_histories(
    project: &Project,
    id: &WorktreeId,
    histories: &Path,
    folder: Option<&Path>,
) -> Result<PathBuf> {
    if let Some(kept) = folder.map(|it| it.join(HISTORIES))
        && fs::rename(histories, &kept).is_ok()
    {
        return Ok(kept);
    }
    // Beside all the records, so that git deletes nothing that has to stay on its file system.
    let records = histories.ancestors().nth(2).unwrap_or(histories);
    let folder = place_for(project, id, records)?;
    store::private_folder(&folder)?;
    let kept = folder.join(HISTORIES);
    rename(histories, &kept).map(|()| kept)
}

pub(super) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(|error| failure("move", from, &error))
}

fn unused_path(parent: &Path, id: &WorktreeId) -> Result<PathBuf> {
    store::private_folder(parent)?;
    // The user may have changed the rules above, and these files must stay out of git.
    store::replace(&parent.join(".gitignore"), b"*\n", Access::Usual)?;
    let name = format!("{id}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let (mut path, mut count) = (parent.join(&name), 1);
    while path.symlink_metadata().is_ok() {
        count += 1;
        path = parent.join(format!("{name}-{count}"));
    }
    Ok(path)
}

/// What is known to have another copy, or to be made again by a build.
pub(super) struct Dispensable {
    pub(super) project: Project,
    pub(super) id: WorktreeId,
    /// The top of the main checkout.
    pub(super) main: PathBuf,
    pub(super) inventory: Inventory,
    /// The untracked files that a ref now holds.
    pub(super) rescued: HashSet<PathBuf>,
    /// When git began to look. It may not have seen a file that was written later.
    pub(super) as_of: SystemTime,
}

impl Dispensable {
    /// Deletes that from a moved worktree. What cannot be deleted stays.
    /// No link is followed, and no other file system is entered.
    pub(super) fn delete_from(&self, top: &Path) {
        let mut walk = WalkBuilder::new(top);
        let walk = walk.standard_filters(false).same_file_system(true).build();
        let (mut folders, mut emptied) = (Vec::new(), HashSet::new());
        let (mut rebuilt, mut keeps_any) = (None::<PathBuf>, false);
        let mut repository = None::<PathBuf>;
        for entry in walk {
            let Ok(entry) = entry else {
                keeps_any = true;
                continue;
            };
            let path = entry.path();
            let name = path.strip_prefix(top).unwrap_or(path);
            let is_folder = entry.file_type().is_some_and(|it| it.is_dir());
            repository.take_if(|folder| !path.starts_with(folder));
            if is_folder && repository.is_none() && is_repository_among_packages(top, name) {
                repository = Some(path.to_owned());
            }
            if repository.is_some() {
                keeps_any = true;
                continue;
            }
            rebuilt.take_if(|folder| !path.starts_with(folder));
            if is_folder && rebuilt.is_none() && self.is_rebuilt(top, name) {
                rebuilt = Some(path.to_owned());
            }
            if is_folder {
                if rebuilt.is_some() {
                    // Go's module cache, for one, is read-only.
                    if entry.metadata().is_ok_and(|it| it.permissions().readonly()) {
                        let _ = fs::set_permissions(path, unix::mode(0o700));
                    }
                    emptied.insert(path.to_owned());
                }
                folders.push(path.to_owned());
            } else if (rebuilt.is_some() || self.has_copy(top, name, &entry))
                && fs::remove_file(path).is_ok()
            {
                emptied.extend(path.parent().map(Path::to_owned));
            } else {
                keeps_any = true;
            }
        }
        // A database or a repository that is kept needs its empty folders.
        for folder in folders.iter().rev() {
            if (!keeps_any || emptied.contains(folder)) && fs::remove_dir(folder).is_ok() {
                emptied.extend(folder.parent().map(Path::to_owned));
            }
        }
    }

    fn is_rebuilt(&self, top: &Path, name: &Path) -> bool {
        let holds_source =
            name.as_os_str().is_empty() || self.inventory.source_folders.contains(name);
        !holds_source
            && (self.inventory.ignored_folders.contains(name) || is_cache(&top.join(name)))
    }

    fn has_copy(&self, top: &Path, name: &Path, entry: &DirEntry) -> bool {
        if self.inventory.filtered.contains(name) {
            return false;
        }
        if self.inventory.tracked.contains(name) || self.rescued.contains(name) {
            let modified = entry.metadata().ok().and_then(|it| it.modified().ok());
            return modified.is_some_and(|time| time < self.as_of);
        }
        env_files::is_unchanged_copy(&self.main, top, name)
            || name == TASK_FILE && own_files::is_unedited_task_file(&self.project, &self.id, top)
    }
}

/// No repository in `node_modules` is asked whether it has work of its own, so any may have.
fn is_repository_among_packages(top: &Path, name: &Path) -> bool {
    name.iter().any(|it| it == "node_modules") && top.join(name).join(".git").exists()
}

fn is_cache(folder: &Path) -> bool {
    let (tag, mut start) = (folder.join("CACHEDIR.TAG"), [0; CACHE_SIGNATURE.len()]);
    tag.symlink_metadata().is_ok_and(|it| it.is_file())
        && File::open(tag).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start == *CACHE_SIGNATURE
}
