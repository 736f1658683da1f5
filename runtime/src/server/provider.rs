//! Tools that are known only at run time.

use std::future;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Listing;
use super::entry::{Entry, Handler};
use super::pipeline::catch_panic;
use crate::tool::{MAX_NAME_LEN, is_name_char};
use crate::{
    Changes, Context, Error, JsonObject, PermissionFilter, Result, ToolOutput, ToolSpec,
    WritePermit,
};

/// How long a provider may keep a client's first list waiting. Its tools can still come later.
const FIRST_LIST_DEADLINE: Duration = Duration::from_secs(10);
const LIST_DEADLINE: Duration = Duration::from_secs(120);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);
const MAX_NAMESPACE_LEN: usize = 32;

/// A source of tools that are known only at run time, such as another server's.
///
/// Its calls pass through the same checks as any other. Its schemas are advertised as given.
#[async_trait]
pub trait ToolProvider: Send + Sync + 'static {
    /// The tools, under their own names. The answer is kept until [`changed`](Self::changed)
    /// returns. After an error, the last answer stands and this is tried again with back-off.
    async fn tools(&self) -> Result<Vec<ToolSpec>>;

    /// Runs one of the tools.
    async fn call(&self, call: ProviderCall) -> Result<ToolOutput>;

    /// Waits until the tools may have changed. By default they never do.
    async fn changed(&self) {
        future::pending().await
    }

    /// Lets go of what it holds, such as a process, once the server has answered its last call.
    /// The exit waits for this.
    async fn close(&self) {}
}

/// A call to a [`ToolProvider`]'s tool that has passed every check.
#[derive(Debug)]
pub struct ProviderCall {
    pub(crate) name: String,
    pub(crate) arguments: JsonObject,
    pub(crate) context: Context,
    pub(crate) permit: Option<WritePermit>,
}

impl ProviderCall {
    /// The provider's own name for the tool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The validated arguments, without the one that confirmed the call.
    pub fn arguments(&self) -> &JsonObject {
        &self.arguments
    }

    /// The caller, and the line to the client.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Present unless the tool's tier is `read`.
    pub fn permit(&self) -> Option<&WritePermit> {
        self.permit.as_ref()
    }
}

/// A provider under its namespace, with its latest list.
pub(super) struct Mount {
    source: Arc<Source>,
    /// Started at first use, since assembly may happen outside a runtime.
    refresher: OnceLock<AbortOnDropHandle<()>>,
}

struct Source {
    namespace: Arc<str>,
    prefix: String,
    provider: Arc<dyn ToolProvider>,
    permissions: PermissionFilter,
    changes: Changes,
    listing: watch::Sender<Option<Arc<Listing>>>,
}

impl Mount {
    pub(super) fn new(
        namespace: &str,
        provider: Arc<dyn ToolProvider>,
        permissions: PermissionFilter,
        changes: Changes,
    ) -> Self {
        let prefix = match namespace {
            "" => String::new(),
            _ => portable_name(namespace, MAX_NAMESPACE_LEN) + "__",
        };
        let source = Source {
            namespace: namespace.into(),
            prefix,
            provider,
            permissions,
            changes,
            listing: watch::Sender::new(None),
        };
        Self {
            source: Arc::new(source),
            refresher: OnceLock::new(),
        }
    }

    pub(super) fn prefix(&self) -> &str {
        &self.source.prefix
    }

    pub(super) async fn close(&self) {
        self.source.provider.close().await;
    }

    pub(super) async fn listing(&self) -> Arc<Listing> {
        let start = || tokio::spawn(Arc::clone(&self.source).refresh());
        self.refresher
            .get_or_init(|| AbortOnDropHandle::new(start()));

        let mut listing = self.source.listing.subscribe();
        if timeout(FIRST_LIST_DEADLINE, listing.wait_for(Option::is_some))
            .await
            .is_err()
        {
            self.source.stop_waiting();
        }
        listing.borrow().clone().unwrap_or_default()
    }
}

impl Source {
    async fn refresh(self: Arc<Self>) {
        let mut retry = FIRST_RETRY;
        loop {
            let tools = timeout(LIST_DEADLINE, catch_panic("tools", self.provider.tools())).await;
            match tools.unwrap_or_else(|_| Err(Error::new("timed_out", "it did not answer"))) {
                Ok(tools) => {
                    let listing = Arc::new(self.listing_of(tools));
                    let earlier = self.listing.send_replace(Some(Arc::clone(&listing)));
                    if earlier.is_some_and(|earlier| !earlier.specs().eq(listing.specs())) {
                        self.changes.tools();
                    }
                    retry = FIRST_RETRY;
                    if catch_panic("changed", self.provider.changed().map(Ok))
                        .await
                        .is_err()
                    {
                        sleep(LAST_RETRY).await;
                    }
                }
                Err(error) => {
                    tracing::warn!("the tools `{}…` cannot be listed: {error}", self.prefix);
                    self.stop_waiting();
                    sleep(retry).await;
                    retry = LAST_RETRY.min(retry * 2);
                }
            }
        }
    }

    fn stop_waiting(&self) {
        self.listing.send_if_modified(|listing| {
            let awaited = listing.is_none();
            listing.get_or_insert_default();
            awaited
        });
    }

    fn listing_of(&self, tools: Vec<ToolSpec>) -> Listing {
        let mut listing = Listing::default();
        for spec in tools {
            if let Err(error) = self.entry(spec).and_then(|entry| listing.add(entry)) {
                tracing::warn!("a provided tool is left out: {error}");
            }
        }
        listing
    }

    fn entry(&self, mut spec: ToolSpec) -> Result<Entry> {
        let name =
            self.prefix.clone() + &portable_name(&spec.name, MAX_NAME_LEN - self.prefix.len());
        // Clients reject the whole list over one such schema.
        let properties = &spec.input_schema["properties"];
        if spec.input_schema["type"] != "object"
            || !(properties.is_object() || properties.is_null())
        {
            return Err(Error::assembly(format!("`{name}` does not take an object")));
        }
        spec.output_schema
            .take_if(|schema| schema["type"] != "object");
        let handler = Handler::Provided {
            provider: Arc::clone(&self.provider),
            namespace: Arc::clone(&self.namespace),
            own_name: std::mem::replace(&mut spec.name, name),
        };
        Ok(Entry::new(spec, handler, &self.permissions))
    }
}

/// The name itself if clients accept it. Otherwise a likeness, with a hash that keeps it distinct.
fn portable_name(name: &str, max_len: usize) -> String {
    let mut portable = name.replace(|each| !is_name_char(each), "_");
    if portable != name || !(1..=max_len).contains(&name.len()) {
        // FNV-1a: operators write these names down, so the hash may never change.
        let mix = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        let suffix = format!("_{:08x}", name.bytes().fold(0x811c_9dc5, mix));
        portable.truncate(max_len - suffix.len());
        portable += &suffix;
    }
    portable
}
