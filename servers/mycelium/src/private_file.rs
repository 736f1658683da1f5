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
    if mode & 0o007 == 0 {
        return Ok(());
    }
    // A container's secret is often another user's, or on a read-only mount.
    fs::set_permissions(path, Permissions::from_mode(mode & 0o700)).map_err(|error| {
        let message = format!(
            "{} is open to all users, and mycelium cannot change that: {error}. Have its owner \
             run `chmod o=` on it, or mount it with the mode 0600 or 0640",
            path.display()
        );
        io::Error::new(error.kind(), message)
    })
}
