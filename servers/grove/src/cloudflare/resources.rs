//! The databases, namespaces and buckets that `gw.toml` names.

use std::collections::BTreeMap;

use grove_mcp::{Error, Result};
use serde::Deserialize;

/// The names that `gw` gives these aliases when its file does not mention them.
const USUAL_DATABASES: [(&str, &str); 2] = [
    ("lattice", "grove-engine-db"),
    ("clearing", "daily-clearing-db"),
];

/// `[databases]`, `[kv_namespaces]` and `[[r2_buckets]]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resources {
    #[serde(alias = "Databases", alias = "DATABASES")]
    databases: BTreeMap<String, Entry>,
    #[serde(alias = "KV_Namespaces", alias = "KV_NAMESPACES")]
    kv_namespaces: BTreeMap<String, Entry>,
    #[serde(alias = "R2_Buckets", alias = "R2_BUCKETS")]
    r2_buckets: Vec<Entry>,
}

/// A database or a namespace.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resource {
    /// Its name at Cloudflare.
    pub(crate) name: String,
    /// Its id, if `gw.toml` gives one.
    pub(crate) id: Option<String>,
}

impl Resource {
    /// Its id, if it has one, and its name.
    pub(super) fn names(&self) -> Vec<String> {
        self.id.iter().chain([&self.name]).cloned().collect()
    }
}

impl Resources {
    /// The database that `alias` stands for. Any other word is a database's own name.
    pub(crate) fn database(&self, alias: &str) -> Resource {
        let usual = USUAL_DATABASES.iter().find(|(usual, _)| *usual == alias);
        let name = usual.map_or(alias, |(_, name)| name);
        find(&self.databases, alias)
            .unwrap_or(&Entry::default())
            .resource(name)
    }

    /// The id of the namespace that `alias` stands for.
    pub(crate) fn namespace_id(&self, alias: &str) -> Result<&str> {
        let id = find(&self.kv_namespaces, alias).and_then(|entry| filled(&entry.id));
        id.ok_or_else(|| {
            let mut hint = format!("Set `id` under [kv_namespaces.{alias}] in ~/.grove/gw.toml.");
            if !self.kv_namespaces.is_empty() {
                hint += &format!(" It has: {}.", self.namespace_aliases().join(", "));
            }
            let message = format!("No id is known for the KV namespace '{alias}'");
            Error::new("unknown_namespace", message).with_hint(hint)
        })
    }

    pub(crate) fn database_aliases(&self) -> Vec<String> {
        self.databases.keys().cloned().collect()
    }

    pub(crate) fn namespace_aliases(&self) -> Vec<String> {
        self.kv_namespaces.keys().cloned().collect()
    }

    pub(crate) fn bucket_names(&self) -> Vec<String> {
        let names = self.r2_buckets.iter().filter_map(|it| filled(&it.name));
        names.map(str::to_owned).collect()
    }
}

/// `gw` writes a key that is not set as `""`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "a table such as { name = \"…\", id = \"…\" }")]
struct Entry {
    #[serde(alias = "Name", alias = "NAME")]
    name: String,
    #[serde(alias = "Id", alias = "ID")]
    id: String,
}

impl Entry {
    fn resource(&self, default_name: &str) -> Resource {
        Resource {
            name: filled(&self.name).unwrap_or(default_name).to_owned(),
            id: filled(&self.id).map(str::to_owned),
        }
    }
}

fn find<'a>(entries: &'a BTreeMap<String, Entry>, alias: &str) -> Option<&'a Entry> {
    entries.get(alias).or_else(|| {
        let mut entries = entries.iter();
        entries.find_map(|(key, entry)| key.eq_ignore_ascii_case(alias).then_some(entry))
    })
}

fn filled(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
