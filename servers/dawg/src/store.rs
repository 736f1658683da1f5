//! The files under `.dawg/`, which several processes share and people edit.

#![allow(clippy::disallowed_methods, reason = "this module keeps the files")]

mod merge;
mod spelling;

use std::fs::{self, File, TryLockError};
use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use grove_mcp::{Error, Result, Value, json};
pub(crate) use grove_mcp_common::whole_file::Access;
use grove_mcp_common::{text_file, unix, whole_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::spelling::Keys;

/// The `version` of a versioned file. The original dawg's have none, which means 1.
const VERSION: u32 = 1;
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
    is_versioned: bool,
    keys: Keys,
    holds: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> StateFile<T> {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            access: Access::Usual,
            is_private: false,
            is_versioned: false,
            keys: &[],
            holds: PhantomData,
        }
    }

    /// For an object that outlasts an upgrade: a new file states its format's version, and one
    /// of another version is neither read nor written.
    pub(crate) fn versioned(mut self) -> Self {
        self.is_versioned = true;
        self
    }

    /// Refuses a file with a near miss of one of these keys, whose default would then apply.
    pub(crate) fn spelt(mut self, keys: Keys) -> Self {
        self.keys = keys;
        self
    }

    pub(crate) fn owner_only(mut self) -> Self {
        self.access = Access::OwnerOnly;
        self
    }

    /// Keeps the file's content out of error messages.
    pub(crate) fn private(mut self) -> Self {
        self.is_private = true;
        self
    }

    /// `None` if there is no such file.
    pub(crate) fn read(&self) -> Result<Option<T>> {
        self.text()?.map(|text| self.parse(&text)).transpose()
    }

    /// Stores `value` in place of what the file holds.
    pub(crate) fn write(&self, value: &T) -> Result<()> {
        let _lock = FolderLock::acquire(folder_of(&self.path))?;
        let old = self.stored()?;
        self.store(old.map(|(stored, _)| stored), value)
    }

    fn text(&self) -> Result<Option<String>> {
        let text = read_text(&self.path)?;
        if let Some(text) = text.as_ref().filter(|_| self.is_versioned) {
            check_version(&self.path, text)?;
            if let Some(problem) = spelling::problem(text, self.keys) {
                return Err(corrupt(&self.path, &problem));
            }
        }
        Ok(text)
    }

    fn stored(&self) -> Result<Option<(Stored, T)>> {
        let Some(text) = self.text()? else {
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
            None if self.is_versioned => merge::apply(json!({"version": VERSION}), &json!({}), new),
            None => new,
        };
        // Users edit the versioned files, and may keep one behind a link.
        let write = if self.is_versioned { rewrite } else { replace };
        write(&self.path, format!("{whole:#}\n").as_bytes(), self.access)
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
                text_file::json_problem(text, &error)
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

/// Comes before the parse, to which a newer format would look like a corrupt file.
fn check_version(path: &Path, text: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }

    match serde_json::from_str(text) {
        Ok(Header { version }) if version != VERSION => {
            let path = path.display();
            let message = format!("{path} has version {version}, and this dawg knows {VERSION}");
            Err(Error::new("unknown_version", message).with_hint("The user has to upgrade dawg."))
        }
        _ => Ok(()),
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

/// `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    match text_file::read(path, MAX_FILE_BYTES) {
        Ok(text) => Ok(Some(text)),
        Err(error) => match error.kind() {
            io::ErrorKind::NotFound => Ok(None),
            io::ErrorKind::InvalidData => Err(corrupt(path, &error.to_string())),
            _ => Err(failure("read", path, &error)),
        },
    }
}

/// Writes a file in one step: a crash leaves the old one or the new one. Its folder has to exist.
pub(crate) fn replace(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    check_size(path, bytes)?;
    whole_file::replace(path, bytes, access).map_err(|error| failure("write", path, &error))
}

/// The same, for a file that users edit: a link is followed.
pub(crate) fn rewrite(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    check_size(path, bytes)?;
    whole_file::rewrite(path, bytes, access).map_err(|error| failure("write", path, &error))
}

fn check_size(path: &Path, bytes: &[u8]) -> Result<()> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!(
            "{} would be over {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        );
        return Err(Error::new("state_too_large", message));
    }
    Ok(())
}

/// Makes a folder that only its owner can enter, or makes one so.
pub(crate) fn private_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|error| failure("make", path, &error))?;
    restrict(path);
    Ok(())
}

/// Keeps a file or a folder from other users, if it exists.
pub(crate) fn restrict(path: &Path) {
    let bits = if path.is_dir() { 0o700 } else { 0o600 };
    match fs::set_permissions(path, unix::mode(bits)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            tracing::warn!("{} may be open to other users: {error}", path.display());
        }
        _ => {}
    }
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
