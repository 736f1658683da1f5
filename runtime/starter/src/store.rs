//! The back end: the only code that touches files.

use std::fs;
use std::path::PathBuf;

use grove_mcp::prelude::*;

pub struct Store {
    folder: PathBuf,
}

/// A name that cannot lead out of the folder. The store takes no other, so no tool skips the check.
pub struct Name<'a>(&'a str);

impl<'a> Name<'a> {
    pub fn check(name: &'a str) -> Result<Self> {
        let is_plain = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || it == '-');
        let message = "A name has only letters, digits and hyphens";
        is_plain
            .then_some(Self(name))
            .or_fail("invalid_name", message)
    }
}

impl Store {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn read(&self, Name(name): &Name) -> Result<String> {
        let text = fs::read_to_string(self.folder.join(name));
        text.or_fail("unreadable", format!("No note named '{name}' can be read"))
    }

    /// A read tool has no permit to pass, so one that calls this does not compile.
    pub fn write(&self, permit: &WritePermit, Name(name): &Name, text: &str) -> Result<()> {
        permit.spend();
        fs::create_dir_all(&self.folder)?;
        Ok(fs::write(self.folder.join(name), text)?)
    }
}
