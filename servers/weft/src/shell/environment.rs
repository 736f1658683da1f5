//! The variables and the private folder that a command starts with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use grove_mcp_common::unix;
use tempfile::TempDir;

use crate::config::Exec;

/// All that a command gets of the server's own environment, besides `PATH`.
const INHERITED: [&str; 6] = ["LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "TZ", "USER"];

const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone, Debug)]
pub(super) struct Environment {
    variables: BTreeMap<OsString, OsString>,
    /// The listed paths in the user's home, each by its name there and in full.
    home_links: BTreeMap<PathBuf, PathBuf>,
}

impl Environment {
    pub(super) fn new(settings: &Exec, workspace: &Path) -> Self {
        let inherited = INHERITED.iter();
        let inherited = inherited.filter_map(|name| Some((name.into(), env::var_os(name)?)));
        let configured = settings.env.iter();
        let configured = configured.map(|(name, value)| (name.into(), value.into()));
        let path = ("PATH".into(), search_path(workspace));

        let home = dirs::home_dir();
        let listed = settings.read_paths.iter().chain(&settings.write_paths);
        let home_links = listed.filter_map(|path| {
            let name = path.strip_prefix(home.as_ref()?).ok()?;
            Some((name.to_owned(), path.clone()))
        });
        Self {
            variables: inherited.chain([path]).chain(configured).collect(),
            home_links: home_links.collect(),
        }
    }

    /// A new private folder, and the variables of the command that is to use it.
    ///
    /// `HOME` is in that folder, because programs give up on settings that exist and cannot be
    /// read. Links there let them find those that the operator listed.
    pub(super) fn prepare(&self) -> io::Result<(TempDir, BTreeMap<OsString, OsString>)> {
        let scratch = tempfile::Builder::new()
            .prefix("weft-")
            .permissions(unix::mode(0o700))
            .tempdir()?;
        let home = scratch.path().join("home");
        for (name, target) in &self.home_links {
            // What lies beneath another link is reached through that one.
            let mut above = name.ancestors().skip(1);
            if !above.any(|folder| self.home_links.contains_key(folder)) {
                let link: PathBuf = home.join(name).components().collect();
                link.parent().map(fs::create_dir_all).transpose()?;
                unix::symlink(target, link)?;
            }
        }
        fs::create_dir_all(&home)?;

        let mut variables = self.variables.clone();
        variables.entry("HOME".into()).or_insert(home.into());
        variables.insert("TMPDIR".into(), scratch.path().into());
        Ok((scratch, variables))
    }
}

/// The server's `PATH`, less the folders in which the model could put a file of an allowed name.
fn search_path(workspace: &Path) -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    let trusted = env::split_paths(&path).filter(|folder| {
        folder.is_absolute() && fs::canonicalize(folder).is_ok_and(|it| !it.starts_with(workspace))
    });
    let path = env::join_paths(trusted).ok().filter(|it| !it.is_empty());
    path.unwrap_or_else(|| FALLBACK_PATH.into())
}
