//! The files under `.dawg/`, which several processes share and people edit.

#![allow(clippy::disallowed_methods, reason = "this module keeps the files")]

mod merge;

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use grove_mcp::{Error, Result, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 32 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
const LOCK_RETRY: Duration = Duration::from_millis(2);

/// A JSON file that holds a `T`.
///
/// Readers take no lock, since a write replaces the file in one step. A file that cannot be read
/// as a `T` is never written, and what `T` does not know of survives an update.
pub(crate) struct StateFile<T> {
    path: PathBuf,
    access: Access,
    is_private: bool,
    holds: PhantomData<fn() -> T>,
}

/// Who may read a file.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// Whoever could before, or whoever the umask lets.
    Usual,
    OwnerOnly,
}

impl<T: Serialize + DeserializeOwned> StateFile<T> {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            access: Access::Usual,
            is_private: false,
            holds: PhantomData,
        }
    }

    pub(crate) fn owner_only(mut self) -> Self {
        self.access = Access::OwnerOnly;
        self.private()
    }

    /// Keeps the file's content out of error messages.
    pub(crate) fn private(mut self) -> Self {
        self.is_private = true;
        self
    }

    /// `None` if there is no such file.
    pub(crate) fn read(&self) -> Result<Option<T>> {
        read_text(&self.path)?
            .map(|text| self.parse(&text))
            .transpose()
    }

    /// Stores `value` in place of what the file holds.
    pub(crate) fn write(&self, value: &T) -> Result<()> {
        let _lock = FolderLock::acquire(folder_of(&self.path))?;
        let old = self.stored()?;
        self.store(old.map(|(stored, _)| stored), value)
    }

    fn stored(&self) -> Result<Option<(Stored, T)>> {
        let Some(text) = read_text(&self.path)? else {
            return Ok(None);
        };
        let value: T = self.parse(&text)?;
        let (whole, known) = (self.parse(&text)?, serde_json::to_value(&value)?);
        Ok(Some((Stored { whole, known }, value)))
    }

    fn store(&self, old: Option<Stored>, value: &T) -> Result<()> {
        let new = serde_json::to_value(value)?;
        let whole = match old {
            Some(old) if old.known == new => return Ok(()),
            Some(old) => merge::apply(old.whole, &old.known, new),
            None => new,
        };
        replace(&self.path, format!("{whole:#}\n").as_bytes(), self.access)
    }

    fn parse<As: DeserializeOwned>(&self, text: &str) -> Result<As> {
        serde_json::from_str(text).map_err(|error| {
            // serde quotes the value that it did not expect.
            let problem = if self.is_private && error.is_data() {
                format!(
                    "a key is missing or has a wrong value at line {}",
                    error.line()
                )
            } else {
                error.to_string()
            };
            corrupt(&self.path, &problem)
        })
    }
}

impl<T: Serialize + DeserializeOwned + Default> StateFile<T> {
    pub(crate) fn read_or_default(&self) -> Result<T> {
        Ok(self.read()?.unwrap_or_default())
    }

    /// Changes the file under its folder's lock. If `change` fails, nothing is written.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let _lock = FolderLock::acquire(folder_of(&self.path))?;
        let (old, value) = self.stored()?.unzip();
        let mut value = value.unwrap_or_default();
        let outcome = change(&mut value)?;
        self.store(old, &value)?;
        Ok(outcome)
    }
}

/// A file's JSON, and the part of it that its type keeps.
struct Stored {
    whole: Value,
    known: Value,
}

/// Keeps other threads and processes from writing in a folder. It ends with its process.
///
/// Waiting blocks the thread, so never hold one across an `await`. It is not re-entrant.
pub(crate) struct FolderLock {
    _folder: File,
}

impl FolderLock {
    /// Creates the folder if need be.
    pub(crate) fn acquire(path: &Path) -> Result<Self> {
        let opened = fs::create_dir_all(path).and_then(|()| File::open(path));
        let folder = opened.map_err(|error| failure("open", path, &error))?;
        let start = Instant::now();
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(Self { _folder: folder }),
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                    thread::sleep(LOCK_RETRY);
                }
                Err(TryLockError::WouldBlock) => {
                    let message = format!("Another process keeps {} locked", path.display());
                    return Err(Error::new("state_locked", message));
                }
                Err(TryLockError::Error(error)) => return Err(failure("lock", path, &error)),
            }
        }
    }
}

/// A UTF-8 file without its byte-order mark, or `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failure("read", path, &error)),
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            return Err(corrupt(
                path,
                &format!("it is over {} MiB", MAX_FILE_BYTES >> 20),
            ));
        }
        Ok(_) => {}
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        corrupt(path, &format!("it is not UTF-8 at line {line}"))
    })?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}

/// Writes a file in one step: a crash leaves the old one or the new one. Its folder has to exist.
pub(crate) fn replace(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!(
            "{} would be over {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        );
        return Err(Error::new("state_too_large", message));
    }
    let write = || -> io::Result<()> {
        let mode = match (access, path.metadata()) {
            (Access::OwnerOnly, _) => Permissions::from_mode(0o600),
            (Access::Usual, Ok(old)) => old.permissions(),
            (Access::Usual, Err(_)) => Permissions::from_mode(0o666),
        };
        let mut draft = tempfile::Builder::new()
            .permissions(mode)
            .tempfile_in(folder_of(path))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(|error| failure("write", path, &error))
}

/// Deletes a file, or a folder with all that is in it. It need not exist.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(failure("delete", path, &error))
        }
        _ => Ok(()),
    }
}

/// The names in a folder that are UTF-8, sorted. A missing folder has none.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(|error| failure("list", folder, &error))?,
    };
    let mut names =
        Vec::from_iter(entries.filter_map(|it| it.ok()?.file_name().into_string().ok()));
    names.sort();
    Ok(names)
}

pub(crate) fn failure(verb: &str, path: &Path, error: &io::Error) -> Error {
    Error::new(
        "io_error",
        format!("Cannot {verb} {}: {error}", path.display()),
    )
}

fn corrupt(path: &Path, problem: &str) -> Error {
    Error::new(
        "corrupt_state",
        format!("Cannot use {}: {problem}", path.display()),
    )
    .with_hint("The file was left as it is. Ask the user to mend or delete it.")
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
