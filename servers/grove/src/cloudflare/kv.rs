//! Workers KV.

mod hosted;
mod local;

use grove_mcp::{Error, Result, Value, WritePermit, grove_type};

use super::{Cloudflare, Listing, Source};

/// A key of a namespace.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Key {
    /// The key itself.
    pub name: String,
    /// When it expires, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiration: Option<i64>,
    /// What was stored beside the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

/// A namespace whose id is known.
pub(crate) struct Namespace<'a> {
    source: &'a Source,
    id: &'a str,
}

impl Cloudflare {
    /// The namespace that `gw.toml` has under `alias`.
    pub(crate) fn namespace(&self, alias: &str) -> Result<Namespace<'_>> {
        Ok(Namespace {
            source: &self.source,
            id: self.resources.namespace_id(alias)?,
        })
    }
}

impl Namespace<'_> {
    /// The first `limit` keys that start with `prefix`, in the order of their bytes.
    pub(crate) async fn keys(&self, prefix: &str, limit: usize) -> Result<Listing<Key>> {
        match self.source {
            Source::Hosted(api) => hosted::keys(api, self.id, prefix, limit).await,
            Source::Local(state) => local::keys(state, self.id, prefix, limit).await,
        }
    }

    pub(crate) async fn value(&self, key: &str) -> Result<Vec<u8>> {
        let value = match self.source {
            Source::Hosted(api) => hosted::value(api, self.id, key).await?,
            Source::Local(state) => local::value(state, self.id, key).await?,
        };
        value.ok_or_else(|| Error::new("key_not_found", format!("Key '{key}' not found")))
    }

    /// Deletes `keys`. One that is not there is no failure.
    pub(crate) async fn delete(&self, permit: &WritePermit, keys: &[String]) -> Result<()> {
        match self.source {
            Source::Hosted(api) => hosted::delete(api, permit, self.id, keys).await,
            Source::Local(state) => local::delete(state, permit, self.id, keys).await,
        }
    }
}
