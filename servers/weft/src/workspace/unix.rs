//! What the workspace needs of Unix: owners, modes and the flags of `open`.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::{Access, AtFlags, OFlags, accessat};
use rustix::io::Errno;

/// Writes a draft beside the file and renames it, so that the name always holds a whole file.
/// It goes by the folder's handle, where `whole_file` goes by a path that a link could lead outside.
pub(super) fn swap_in(
    folder: &Dir,
    name: &Path,
    text: &str,
    old: Option<&Metadata>,
) -> io::Result<()> {
    // A rename needs only the folder's permission, and would override the file's.
    if let Some(old) = old {
        accessat(folder, name, Access::WRITE_OK, AtFlags::empty())?;
        if old.permissions().readonly() {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "the file is read-only",
            ));
        }
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let draft_name = format!(".weft-{:x}.tmp", now.as_nanos());
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    options.mode(if old.is_some() { 0o600 } else { 0o666 });
    let draft = folder.open_with(&draft_name, &options)?.into_std();
    fill(&draft, text, old)
        .and_then(|()| folder.rename(&draft_name, folder, name))
        .inspect_err(|_| drop(folder.remove_file(&draft_name)))
}

fn fill(mut draft: &File, text: &str, old: Option<&Metadata>) -> io::Result<()> {
    draft.write_all(text.as_bytes())?;
    if let Some(old) = old {
        // Only root may give a file away, but others may still be able to keep its group.
        let _ = fchown(draft, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(draft, None, Some(old.gid())));
        draft.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    draft.sync_all()
}

/// Opens for reading. A named pipe would otherwise wait for a writer.
pub(super) fn open_without_waiting(folder: &Dir, path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    Ok(folder.open_with(path, &options)?.into_std())
}

pub(super) fn too_many_links() -> io::Error {
    Errno::LOOP.into()
}
