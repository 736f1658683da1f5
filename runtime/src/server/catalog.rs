//! Finds tools by name, among the server's own and its providers'.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;

use super::entry::Entry;
use super::provider::Mount;
use crate::{Error, Result, ToolSpec};

/// Where two tools have one name, the server's own wins, and then the earlier provider's.
pub(super) struct Catalog {
    alias_prefix: Option<&'static str>,
    own: Listing,
    mounts: Vec<Mount>,
}

#[derive(Default)]
pub(super) struct Listing {
    in_order: Vec<Arc<Entry>>,
    by_name: HashMap<String, Arc<Entry>>,
}

impl Catalog {
    pub(super) fn new(alias_prefix: Option<&'static str>) -> Self {
        Self {
            alias_prefix,
            own: Listing::default(),
            mounts: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, entry: Entry) -> Result<()> {
        self.own.add(entry)
    }

    pub(super) fn mount(&mut self, mount: Mount) -> Result<()> {
        let prefix = mount.prefix();
        if !prefix.is_empty() && self.mounts.iter().any(|other| other.prefix() == prefix) {
            return Err(Error::assembly(format!(
                "Two providers name their tools `{prefix}…`"
            )));
        }
        self.mounts.push(mount);
        Ok(())
    }

    pub(super) async fn find(&self, name: &str) -> Option<Arc<Entry>> {
        match self.find_listed(name).await {
            None => {
                self.find_listed(name.strip_prefix(self.alias_prefix?)?)
                    .await
            }
            found => found,
        }
    }

    /// Waits only for the providers that could have a tool of this name.
    async fn find_listed(&self, name: &str) -> Option<Arc<Entry>> {
        if let Some(entry) = self.own.by_name.get(name) {
            return Some(Arc::clone(entry));
        }
        for mount in self
            .mounts
            .iter()
            .filter(|mount| name.starts_with(mount.prefix()))
        {
            if let Some(entry) = mount.listing().await.by_name.get(name) {
                return Some(Arc::clone(entry));
            }
        }
        None
    }

    pub(super) async fn close(&self) {
        join_all(self.mounts.iter().map(Mount::close)).await;
    }

    pub(super) async fn entries(&self) -> Vec<Arc<Entry>> {
        let provided = join_all(self.mounts.iter().map(Mount::listing)).await;
        let listings = [&self.own]
            .into_iter()
            .chain(provided.iter().map(Arc::as_ref));
        let mut seen = HashSet::new();
        let entries = listings.flat_map(|listing| &listing.in_order);
        entries
            .filter(|entry| seen.insert(entry.spec.name()))
            .cloned()
            .collect()
    }
}

impl Listing {
    pub(super) fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.in_order.iter().map(|entry| &entry.spec)
    }

    pub(super) fn add(&mut self, entry: Entry) -> Result<()> {
        let name = entry.spec.name.clone();
        if self.by_name.contains_key(&name) {
            return Err(Error::assembly(format!("Two tools are named `{name}`")));
        }
        let entry = Arc::new(entry);
        self.in_order.push(Arc::clone(&entry));
        self.by_name.insert(name, entry);
        Ok(())
    }
}
