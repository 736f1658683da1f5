//! Settings that hold in one linked worktree, and in no other checkout.
//!
//! Such a worktree gets a file of settings in its own git folder, which the repository's
//! configuration includes for that worktree alone.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use grove_mcp::{Result, ResultExt};

use super::summary::own_git_folder;
use crate::git::{Repo, checked, line, stdout};
use crate::unix;
use crate::whole_file::{self, Access};

const SETTINGS_FILE: &str = "own-config";
const SECTION: &str = "includeif.gitdir:./worktrees/";

/// git does not wait for the lock on its configuration.
const ATTEMPTS: usize = 20;
const RETRY: Duration = Duration::from_millis(50);

struct Setting {
    /// Whether it comes from the worktree's own file.
    is_own: bool,
    key: String,
    value: Vec<u8>,
}

impl Repo<'_> {
    /// Whether [`configure_worktree`](Self::configure_worktree) has been called here.
    pub fn is_configured_worktree(&self) -> bool {
        own_git_folder(&self.root).join(SETTINGS_FILE).exists()
    }

    /// In a clone of a single branch, has this linked worktree follow its branch at `remote`.
    pub async fn configure_worktree(&self, remote: &str) -> Result<()> {
        let folder = own_git_folder(&self.root);
        let is_linked = folder.join("commondir").exists();
        let Some(name) = folder.file_name().filter(|_| is_linked) else {
            return Ok(());
        };
        let (name, settings) = (name.to_string_lossy(), self.settings().await?);
        let users = |key: &str| {
            let found = settings.iter().filter(|it| !it.is_own && it.key == key);
            Vec::from_iter(found.map(|it| &it.value[..]))
        };

        let mut text = Vec::new();
        let refspecs = users(&format!("remote.{remote}.fetch"));
        if let Some(refspec) = self.missing_refspec(remote, &refspecs).await? {
            text.extend(format!("[remote \"{remote}\"]\n\tfetch = ").bytes());
            text.extend(quoted(refspec.as_bytes()));
        }
        let message = format!("Cannot write in {}", folder.display());
        let written = write_if_changed(&folder.join(SETTINGS_FILE), &text);
        written.or_fail("git_failed", message)?;

        let key = format!("{SECTION}{name}.path");
        if !text.is_empty() && users(&key).is_empty() {
            let path = format!("worktrees/{name}/{SETTINGS_FILE}");
            self.change_config(&["--replace-all", &key, &path]).await?;
        }
        Ok(())
    }

    /// Takes out the includes of worktrees that are gone.
    pub(super) async fn forget_removed_worktrees(&self) -> Result<()> {
        let shared = stdout(self.read(&["rev-parse", "--git-common-dir"])).await?;
        let shared = self.root.join(crate::git::path_line(&shared));
        for Setting { key, value, .. } in self.settings().await? {
            let file = shared.join(unix::path_from(&value));
            let is_stale = file.ends_with(SETTINGS_FILE) && !file.exists();
            if key.starts_with(SECTION) && is_stale {
                self.change_config(&["--unset-all", &key]).await?;
            }
        }
        Ok(())
    }

    /// Without it git keeps no record of a push, and so cannot count what is not pushed.
    async fn missing_refspec(&self, remote: &str, refspecs: &[&[u8]]) -> Result<Option<String>> {
        let takes = |source: &str| {
            let mut texts = refspecs.iter().map(|it| String::from_utf8_lossy(it));
            texts.any(|it| it.trim_start_matches('+').starts_with(source))
        };
        if refspecs.is_empty() || takes("refs/heads/*:") || takes("refs/*:") {
            return Ok(None);
        }
        let branch = line(&stdout(self.read(&["branch", "--show-current"])).await?);
        // A fetch fails if a plain name is not at the remote, and a pattern may match nothing.
        let refspec = format!("+refs/heads/{branch}*:refs/remotes/{remote}/{branch}*");
        let is_needed = !branch.is_empty() && !takes(&format!("refs/heads/{branch}:"));
        Ok(is_needed.then_some(refspec))
    }

    async fn settings(&self) -> Result<Vec<Setting>> {
        let keys = r"^(remote\..*\.fetch|includeif\..*\.path)$";
        let list = self.read(&["config", "--type=path", "--show-origin", "-z"]);
        let output = list.args(["--get-regexp", keys]).run().await?;
        if output.status.code() == Some(1) {
            return Ok(Vec::new());
        }
        let listing = checked(output)?;
        let fields = Vec::from_iter(listing.split(|&byte| byte == 0));
        let settings = fields.as_chunks().0.iter().filter_map(|[origin, entry]| {
            let (key, value) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')?);
            Some(Setting {
                is_own: origin.ends_with(SETTINGS_FILE.as_bytes()),
                key: String::from_utf8_lossy(key).into_owned(),
                value: value[1..].to_vec(),
            })
        });
        Ok(settings.collect())
    }

    async fn change_config(&self, args: &[&str]) -> Result<()> {
        let change = || stdout(self.write(&["config", "--local"]).args(args));
        for _ in 1..ATTEMPTS {
            if change().await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(RETRY).await;
        }
        change().await.map(drop)
    }
}

/// A value as git's configuration spells it, with the end of its line.
fn quoted(value: &[u8]) -> Vec<u8> {
    let escaped = value.iter().flat_map(|&byte| match byte {
        b'"' | b'\\' => vec![b'\\', byte],
        b'\n' => br"\n".to_vec(),
        _ => vec![byte],
    });
    [b'"'].into_iter().chain(escaped).chain(*b"\"\n").collect()
}

fn write_if_changed(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    whole_file::replace(path, bytes, Access::Usual)
}
