//! Finds the files in which wrangler keeps local data. Their layout is that of wrangler 4.

use std::path::{Path, PathBuf};

use grove_mcp::{Error, Result};
use ring::{digest, hmac};

use super::Resource;

const DATABASES: Kind = Kind {
    folder: "d1",
    class: "miniflare-D1DatabaseObject",
};

/// wrangler's local state, which is looked for anew at each call.
#[derive(Clone, Debug)]
pub(crate) struct LocalState {
    folder: PathBuf,
    persist_to: Option<PathBuf>,
}

impl LocalState {
    pub(super) fn new(folder: &Path, persist_to: Option<PathBuf>) -> Self {
        Self {
            folder: folder.to_owned(),
            persist_to,
        }
    }

    /// The SQLite file of a D1 database, which exists. Its newest data may be in the write-ahead
    /// log, so it must not be opened as immutable.
    pub(crate) fn database_file(&self, database: &Resource) -> Result<PathBuf> {
        let state = self.persist_to.clone();
        let root = state
            .unwrap_or(self.folder.join(".wrangler/state"))
            .join("v3");
        let ids = database.id.iter().chain([&database.name]);
        let mut files = ids.map(|id| root.join(DATABASES.file(id)));
        files.find(|file| file.is_file()).ok_or_else(|| {
            let message = format!("wrangler has no local data for '{}'", database.name);
            Error::new("no_local_data", message)
        })
    }
}

/// A kind of resource, each of which is a Durable Object with a SQLite file.
struct Kind {
    folder: &'static str,
    class: &'static str,
}

impl Kind {
    /// The file is named after the object's id, which workerd derives from the resource's.
    fn file(&self, id: &str) -> PathBuf {
        let key = digest::digest(&digest::SHA256, self.class.as_bytes());
        let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_ref());
        let half = |input: &[u8]| hmac::sign(&key, input).as_ref()[..16].to_vec();
        let first = half(id.as_bytes());
        let bytes = [&first[..], &half(&first)].concat();
        let name = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        PathBuf::from_iter([self.folder, self.class, &format!("{name}.sqlite")])
    }
}
