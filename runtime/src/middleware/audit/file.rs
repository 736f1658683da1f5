//! A file of lines that several processes append to and rotate.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

const ROTATED_FILES: u32 = 8;

pub(super) struct SharedFile {
    path: PathBuf,
    file: File,
    max_bytes: u64,
}

impl SharedFile {
    pub(super) fn open(path: PathBuf, max_bytes: u64) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        if let Some(folder) = path.parent() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
        }
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)?;
        Ok(Self {
            path,
            file,
            max_bytes,
        })
    }

    pub(super) fn append(&mut self, lines: &[u8], durable: bool) -> io::Result<()> {
        // A terminal or a pipe can be neither rotated nor synced.
        if !self.file.metadata()?.is_file() {
            return self.file.write_all(lines);
        }
        let written = self.lock_current().and_then(|size| {
            let written = self.file.write_all(lines);
            // Half a line would spoil the next one too.
            written.or_else(|error| self.file.set_len(size).and(Err(error)))
        });
        self.file.unlock()?;
        written?;
        if durable {
            self.file.sync_data()
        } else {
            Ok(())
        }
    }

    /// Locks the file that is now at the path and has room, and returns its size.
    fn lock_current(&mut self) -> io::Result<u64> {
        loop {
            self.file.lock()?;
            let held = self.file.metadata()?;
            if fs::metadata(&self.path).is_ok_and(|named| named.ino() == held.ino()) {
                if held.len() < self.max_bytes {
                    return Ok(held.len());
                }
                self.rotate()?;
            }
            *self = Self::open(self.path.clone(), self.max_bytes)?;
        }
    }

    fn rotate(&self) -> io::Result<()> {
        let numbered = |number: u32| self.path.with_added_extension(number.to_string());
        for number in (1..ROTATED_FILES)
            .rev()
            .filter(|number| numbered(*number).exists())
        {
            fs::rename(numbered(number), numbered(number + 1))?;
        }
        fs::rename(&self.path, numbered(1))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn lines_in(folder: &tempfile::TempDir) -> Vec<String> {
        let files = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let text = String::from_iter(files.map(|path| fs::read_to_string(path).unwrap()));
        let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
        lines.sort();
        lines
    }

    #[test]
    fn writers_that_rotate_at_once_lose_nothing() {
        let folder = tempfile::tempdir().unwrap();
        thread::scope(|scope| {
            for writer in 0..4 {
                let mut file = SharedFile::open(folder.path().join("log"), 500).unwrap();
                scope.spawn(move || {
                    for line in writer * 200..(writer + 1) * 200 {
                        file.append(format!("{line:04}\n").as_bytes(), false)
                            .unwrap();
                    }
                });
            }
        });
        assert_eq!(
            lines_in(&folder),
            Vec::from_iter((0..800).map(|line| format!("{line:04}")))
        );
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 8);
    }

    #[test]
    fn only_the_newest_files_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = SharedFile::open(folder.path().join("log"), 1).unwrap();
        for line in 10..30 {
            file.append(format!("{line}\n").as_bytes(), false).unwrap();
        }
        assert_eq!(
            lines_in(&folder),
            Vec::from_iter((21..30).map(|line| line.to_string()))
        );
    }
}
