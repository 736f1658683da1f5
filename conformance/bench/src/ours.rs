//! Our own servers, as they are shipped.

use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use tempfile::TempDir;

/// A server's home for one run, which holds its audit log.
pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// The command that starts one of the workspace's programs here, or one at an absolute path.
    pub(crate) fn command(&self, program: &str) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?.with_file_name(program));
        command.current_dir(&self.0).env("HOME", self.0.path());
        command.arg("--audit-log=audit.jsonl");
        Ok(command)
    }

    /// Looks at the whole folder, since the log may just have been rotated.
    pub(crate) fn check_audit_log(self) -> Result<()> {
        let mut files = fs::read_dir(&self.0)?.flatten();
        let is_audited = files.any(|file| file.metadata().is_ok_and(|file| file.len() > 0));
        ensure!(is_audited, "the audit log is empty");
        Ok(())
    }
}
