//! A claim that every process can see, and that ends with its holder however that ends.

#![allow(clippy::disallowed_methods, reason = "this module keeps lock files")]

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

use grove_mcp::Result;

use crate::store::failure;

const RETRY: Duration = Duration::from_millis(20);
/// A look by [`Lease::is_held`] holds the lock too, for an instant.
const ATTEMPTS: usize = 3;

/// A lock on a file. Unlike a process id in a file, it cannot be left behind.
#[derive(Debug)]
pub(crate) struct Lease {
    _file: File,
}

impl Lease {
    /// `None` if someone else has it.
    pub(crate) fn take(path: &Path) -> Result<Option<Self>> {
        for _ in 1..ATTEMPTS {
            match Self::attempt(path)? {
                None => thread::sleep(RETRY),
                lease => return Ok(lease),
            }
        }
        Self::attempt(path)
    }

    /// Waits for it. Each holder has deadlines of its own.
    pub(crate) async fn wait_for(path: &Path) -> Result<Self> {
        loop {
            match Self::attempt(path)? {
                Some(lease) => return Ok(lease),
                None => tokio::time::sleep(RETRY).await,
            }
        }
    }

    /// Changes nothing.
    pub(crate) fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn attempt(path: &Path) -> Result<Option<Self>> {
        let file = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| File::options().append(true).create(true).open(path))
            .map_err(|error| failure("open", path, &error))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failure("lock", path, &error)),
        }
    }
}
