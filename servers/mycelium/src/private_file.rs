//! The key's file and SQLite's, which other users of the machine may not read.

#![allow(clippy::disallowed_methods, reason = "this module keeps the files")]

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use grove_mcp_common::whole_file::{self, Access};

/// Makes the file with these bytes, unless there is one.
pub(crate) fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    whole_file::create_if_absent(&std::path::absolute(path)?, bytes, Access::OwnerOnly)?;
    restrict(path)
}

/// A file that is open to everyone, as a copy usually is, becomes its owner's alone. One that is
/// shared only with a group was shared on purpose.
pub(crate) fn restrict(path: &Path) -> io::Result<()> {
    let mode = path.metadata()?.permissions().mode();
    // A container's secret is often another user's, or on a read-only mount.
    if mode & 0o007 != 0
        && let Err(error) = fs::set_permissions(path, Permissions::from_mode(mode & 0o700))
    {
        tracing::warn!("{} stays open to other users: {error}", path.display());
    }
    Ok(())
}
