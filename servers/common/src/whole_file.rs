//! Writing a file in one step, so that neither a reader nor a crash meets half of it.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::unix;

/// Who may read a file.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// Whoever could before, or whoever the umask lets.
    Usual,
    /// Its owner.
    OwnerOnly,
}

/// Makes the file, or takes the place of the one that is there. Its folder has to exist.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    draft(path, bytes, access)?.persist(path)?;
    Ok(())
}

/// Makes the file, unless there is one, which is no error.
pub fn create_if_absent(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    match draft(path, bytes, access)?.persist_noclobber(path) {
        Err(clash) if clash.error.kind() != io::ErrorKind::AlreadyExists => Err(clash.error),
        _ => Ok(()),
    }
}

/// Beside the file, since a rename cannot cross file systems.
fn draft(path: &Path, bytes: &[u8], access: Access) -> io::Result<NamedTempFile> {
    let (permissions, is_inherited) = match (access, path.metadata()) {
        (Access::OwnerOnly, _) => (unix::mode(0o600), false),
        (Access::Usual, Ok(old)) => (old.permissions(), true),
        (Access::Usual, Err(_)) => (unix::mode(0o666), false),
    };
    let mut draft = tempfile::Builder::new()
        .permissions(permissions.clone())
        .tempfile_in(path.parent().unwrap_or(path))?;
    if is_inherited {
        // The umask has taken some away.
        draft.as_file().set_permissions(permissions)?;
    }
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
