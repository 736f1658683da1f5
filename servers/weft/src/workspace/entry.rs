//! Reading, listing and replacing what a path names.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use grove_mcp::{Error, Result};

use super::{Listed, Part, Root, unix};

/// The largest file that is held in memory, as an edit or a search needs.
const MAX_WHOLE_BYTES: u64 = 64 << 20;

/// A place inside the workspace, where there may be nothing yet.
pub(super) struct Entry<'a> {
    root: &'a Root,
    /// As the caller wrote it, for messages.
    given: &'a str,
    path: PathBuf,
}

impl<'a> Entry<'a> {
    pub(super) fn find(root: &'a Root, given: &'a str) -> Result<Self> {
        if Path::new(given).starts_with("~") {
            return Err(invalid(given, "starts with `~`, which is not expanded")
                .with_hint("Give a path from the workspace, or an absolute one."));
        }
        let resolved = root.resolve(Path::new(given));
        match resolved.map_err(|cause| explain(given, cause))? {
            Some(path) => Ok(Self { root, given, path }),
            None => Err(invalid(given, "is outside the workspace")),
        }
    }

    pub(super) fn read_part(&self, offset: u64, limit: usize) -> Result<Part> {
        let (mut file, metadata) = self.open()?;
        Part::check_offset(offset, metadata.len())?;
        let mut window = Vec::new();
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.take(limit as u64).read_to_end(&mut window))
            .map_err(|cause| self.explain(cause))?;
        Part::decode(&window, offset, metadata.len()).map_err(|at| self.not_text(at))
    }

    pub(super) fn read_whole(&self) -> Result<String> {
        let (file, metadata) = self.open()?;
        let size = metadata.len();
        if size > MAX_WHOLE_BYTES {
            let name = self.given;
            let message = format!("'{name}' is {size} bytes, over the limit of {MAX_WHOLE_BYTES}");
            return Err(Error::new("too_large", message));
        }
        let mut bytes = Vec::new();
        (&file)
            .read_to_end(&mut bytes)
            .map_err(|cause| self.explain(cause))?;
        String::from_utf8(bytes)
            .map_err(|error| self.not_text(error.utf8_error().valid_up_to() as u64))
    }

    pub(super) fn list(&self) -> Result<Vec<Listed>> {
        let describe = |entry: cap_std::fs::DirEntry| {
            let name = entry.file_name();
            let metadata = match entry.metadata() {
                Ok(link) if link.is_symlink() => {
                    let target = self.root.resolve(&self.path.join(&name)).ok().flatten();
                    target.and_then(|target| self.root.dir.metadata(target).ok())
                }
                other => other.ok(),
            };
            Listed {
                name: name.to_string_lossy().into_owned(),
                is_dir: metadata.as_ref().is_some_and(|it| it.is_dir()),
                size: metadata.map_or(0, |it| it.len()),
            }
        };
        let entries = self.root.dir.read_dir(&self.path);
        let mut listed: Vec<_> = entries
            .and_then(|entries| entries.map(|entry| entry.map(describe)).collect())
            .map_err(|cause| self.explain(cause))?;
        listed.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(listed)
    }

    /// Keeps other changes waiting, those of other weft processes too, until the result is dropped.
    pub(super) fn wait_for_turn(&self) -> Result<File> {
        let folder = self.root.dir.open(".").map(cap_std::fs::File::into_std);
        folder
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|cause| self.explain(cause))
    }

    /// Gives the file new contents in one step, and makes the folders above it.
    pub(super) fn replace(&self, text: &str) -> Result<()> {
        let (Some(parent), Some(name), false) = (
            self.path.parent(),
            self.path.file_name(),
            self.given.ends_with('/'),
        ) else {
            return Err(self.explain(ErrorKind::IsADirectory.into()));
        };
        let old = match self.open() {
            Ok((_, metadata)) => Some(metadata),
            Err(error) if error.code() == "not_found" => None,
            Err(error) => return Err(error),
        };
        let dir = &self.root.dir;
        dir.create_dir_all(parent)
            .and_then(|()| unix::swap_in(&dir.open_dir(parent)?, name.as_ref(), text, old.as_ref()))
            .map_err(|cause| self.explain(cause))
    }

    fn open(&self) -> Result<(File, Metadata)> {
        let file = unix::open_without_waiting(&self.root.dir, &self.path);
        let file = file.map_err(|cause| self.explain(cause))?;
        match file.metadata().map_err(|cause| self.explain(cause))? {
            metadata if metadata.is_file() => Ok((file, metadata)),
            metadata if metadata.is_dir() => Err(self.explain(ErrorKind::IsADirectory.into())),
            _ => Err(invalid(self.given, "is not a regular file")),
        }
    }

    fn explain(&self, cause: io::Error) -> Error {
        explain(self.given, cause)
    }

    fn not_text(&self, at: u64) -> Error {
        let message = format!("'{}' is not UTF-8 text, at byte {at}", self.given);
        Error::new("not_text", message)
            .with_hint("It is binary, or in another encoding such as UTF-16 or Latin-1.")
    }
}

fn explain(path: &str, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => Error::new("not_found", format!("'{path}' does not exist")),
        ErrorKind::IsADirectory => invalid(path, "is a folder, not a file"),
        ErrorKind::NotADirectory => invalid(path, "has a file where a folder is needed"),
        kind => {
            let code = match kind {
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => "permission_denied",
                ErrorKind::InvalidInput | ErrorKind::InvalidFilename => "invalid_path",
                _ => "execution_failed",
            };
            Error::new(code, format!("Cannot use '{path}': {cause}"))
        }
    }
}

fn invalid(path: &str, problem: &str) -> Error {
    Error::new("invalid_path", format!("'{path}' {problem}"))
}
