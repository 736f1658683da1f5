//! `~/.grove/gw.toml`, which the `gw` command line shares. Keys that only it uses are ignored.

use std::io;
use std::path::Path;

use grove_mcp::{Error, Result};
use grove_mcp_common::text_file::{self, line_at};
use serde::Deserialize;

use crate::commit_format::CommitRules;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// The user's settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    #[serde(alias = "Git", alias = "GIT")]
    pub(crate) git: CommitRules,
    #[serde(alias = "GitHub", alias = "Github", alias = "GITHUB")]
    pub(crate) github: crate::github::Settings,
    /// Read in a pass of its own, since `flatten` would lose the line of an error.
    #[serde(skip)]
    pub(crate) cloudflare: crate::cloudflare::Resources,
}

impl Config {
    /// Reads `~/.grove/gw.toml`, or gives the defaults if there is none.
    pub fn load() -> Result<Self> {
        match std::env::home_dir() {
            Some(home) => Self::from_file(&home.join(".grove/gw.toml")),
            None => Ok(Self::default()),
        }
    }

    /// Reads the file at `path`, or gives the defaults if there is none.
    #[expect(clippy::disallowed_methods, reason = "the back end for settings")]
    pub fn from_file(path: &Path) -> Result<Self> {
        let invalid =
            |problem| Error::new("invalid_config", format!("{}{problem}", path.display()));
        let text = match text_file::read(path, MAX_FILE_BYTES) {
            Ok(text) => text,
            Err(e) if e.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            Err(e) => return Err(invalid(format!(": {e}"))),
        };
        // The parser's own report quotes the line, and this file can hold tokens.
        let config = toml::from_str(&text).and_then(|config: Self| {
            let cloudflare = toml::from_str(&text)?;
            Ok(Self {
                cloudflare,
                ..config
            })
        });
        config.map_err(|e| {
            let line = line_at(&text, e.span().map_or(0, |span| span.start));
            invalid(format!(", line {line}: {}", e.message()))
        })
    }
}
