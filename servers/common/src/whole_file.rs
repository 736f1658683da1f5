//! Writing a file in one step, so that neither a reader nor a crash meets half of it.

mod unix;

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use tempfile::NamedTempFile;

pub use self::unix::{copy_attributes, link_count};
use crate::unix::mode;

/// Who may read a file.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// Whoever could before, or whoever the umask lets.
    Usual,
    /// Its owner.
    OwnerOnly,
}

/// Makes the file, or takes the place of the one that is there, with as many of its
/// [attributes](copy_attributes) as this user may set. Its folder has to exist.
///
/// A link is replaced and never followed, so this suits a name that a stranger can choose.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    draft(path, bytes, access)?.file.persist(path)?;
    sync_folder(path);
    Ok(())
}

/// Like [`replace`], for a file that users edit. A symbolic link is followed, and stays a link.
///
/// A file is overwritten in place if a new one would lose its other names, its owner or an
/// attribute. Should that stop halfway, the whole text is left in a draft beside it.
pub fn rewrite(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    if path.symlink_metadata().is_err() {
        return replace(path, bytes, access);
    }
    let path = &path.canonicalize()?;
    let mut draft = draft(path, bytes, access)?;
    if draft.has_attributes && link_count(&path.metadata()?) == 1 {
        draft.file.persist(path)?;
        sync_folder(path);
        return Ok(());
    }
    let file = File::options().write(true).open(path)?;
    if matches!(access, Access::OwnerOnly) {
        file.set_permissions(mode(0o600))?;
    }
    draft.file.disable_cleanup(true);
    overwrite(&file, bytes)?;
    draft.file.close()
}

/// Makes the file, unless there is one, which is no error.
pub fn create_if_absent(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    match draft(path, bytes, access)?.file.persist_noclobber(path) {
        Err(clash) if clash.error.kind() != io::ErrorKind::AlreadyExists => Err(clash.error),
        _ => {
            sync_folder(path);
            Ok(())
        }
    }
}

/// Gives an open file new contents. This is not one step, so keep a draft until it returns.
pub fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

struct Draft {
    file: NamedTempFile,
    /// Whether it has all that it should have of the file that it is to replace.
    has_attributes: bool,
}

/// Beside the file, since a rename cannot cross file systems.
fn draft(path: &Path, bytes: &[u8], access: Access) -> io::Result<Draft> {
    let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
    let (bits, old) = match access {
        Access::OwnerOnly => (0o600, None),
        Access::Usual if is_file => (0o600, Some(File::open(path)?)),
        Access::Usual => (0o666, None),
    };
    let mut file = tempfile::Builder::new()
        .permissions(mode(bits))
        .tempfile_in(folder_of(path))?;
    let has_attributes = old.is_none_or(|old| copy_attributes(&old, file.as_file()).is_ok());
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(Draft {
        file,
        has_attributes,
    })
}

/// Until its folder is synced, a power cut can undo a rename.
fn sync_folder(path: &Path) {
    // Some file systems cannot sync a folder, and the file is in its place all the same.
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}
