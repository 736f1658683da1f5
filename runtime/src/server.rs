//! An assembled server.

mod builder;
mod catalog;
mod changes;
mod entry;
mod library;
mod pipeline;
mod provider;
mod template;

use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use serde_json::Value;

pub use self::builder::ServerBuilder;
use self::catalog::Catalog;
pub use self::changes::Changes;
pub(crate) use self::changes::{Change, Listener};
pub(crate) use self::entry::Entry;
use self::library::Library;
#[cfg(feature = "client")]
pub(crate) use self::pipeline::until_a_question_is_open;
pub(crate) use self::pipeline::{Admitted, PANIC_CODE, Target};
pub use self::provider::{ProviderCall, ToolProvider};
use crate::protocol::Seal;
use crate::tool::inject::State;
use crate::{AuditSink, Caller, Middleware, RateLimit, RateLimiter, ResultGuard, Secrets};

/// An MCP server: its tools, and the checks around them. Clones share one server.
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    identity: Identity,
    catalog: Catalog,
    library: Library,
    changes: Changes,
    seal: Seal,
    state: Arc<State>,
    middleware: Vec<Box<dyn Middleware>>,
    rate_limiters: Vec<Box<dyn RateLimiter>>,
    /// Applies when no limiter is configured, and not to whoever started the process.
    default_rate_limit: RateLimit,
    result_guard: ResultGuard,
    secrets: Secrets,
    audit: Vec<Box<dyn AuditSink>>,
    on_close: Mutex<Vec<BoxFuture<'static, ()>>>,
    #[cfg(feature = "client")]
    relay: Option<crate::Client>,
}

pub(crate) struct Identity {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) instructions: Option<String>,
}

impl Server {
    /// Starts to put a server together, under the name and version that clients will see.
    pub fn builder(name: impl Into<String>, version: impl Into<String>) -> ServerBuilder {
        ServerBuilder::new(Identity {
            name: name.into(),
            version: version.into(),
            instructions: None,
        })
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.0.identity
    }

    pub(crate) fn library(&self) -> &Library {
        &self.0.library
    }

    #[cfg(feature = "client")]
    pub(crate) fn relay(&self) -> Option<&crate::Client> {
        self.0.relay.as_ref()
    }

    pub(crate) fn has_prompts(&self) -> bool {
        #[cfg(feature = "client")]
        if let Some(client) = self.relay() {
            return client.offers("prompts");
        }
        self.library().has_prompts()
    }

    pub(crate) fn has_resources(&self) -> bool {
        #[cfg(feature = "client")]
        if let Some(client) = self.relay() {
            return client.offers("resources");
        }
        self.library().has_resources()
    }

    pub(crate) fn changes(&self) -> &Changes {
        &self.0.changes
    }

    pub(crate) fn seal(&self) -> &Seal {
        &self.0.seal
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    /// Every scope that some tool on offer needs.
    #[cfg(feature = "http")]
    pub(crate) async fn scopes(&self) -> std::collections::BTreeSet<String> {
        let entries = self.entries().await;
        let offered = entries
            .iter()
            .filter(|entry| entry.rule != crate::Rule::Deny);
        offered
            .flat_map(|entry| entry.spec.scopes.clone())
            .collect()
    }

    /// Every registered tool, denied ones too.
    pub(crate) async fn entries(&self) -> Vec<Arc<Entry>> {
        self.0.catalog.entries().await
    }

    /// The tools that a caller sees, as the protocol writes them.
    pub(crate) async fn list_tools(&self, caller: &Caller) -> Vec<Value> {
        let visible = self.visible_entries(caller).await;
        visible.iter().map(|entry| entry.to_json()).collect()
    }

    pub(crate) async fn visible_entries(&self, caller: &Caller) -> Vec<Arc<Entry>> {
        let mut entries = self.entries().await;
        entries.retain(|entry| entry.is_visible_to(caller));
        entries
    }

    pub(crate) async fn flush(&self) {
        for sink in &self.0.audit {
            sink.flush().await;
        }
    }

    /// The last step before the process exits: finishes the work of
    /// [`on_close`](ServerBuilder::on_close), flushes the audit log and closes the providers.
    /// The inherited command line and `Http::serve` do this themselves.
    pub async fn close(&self) {
        let steps = std::mem::take(&mut *crate::lock(&self.0.on_close));
        for step in steps.into_iter().rev() {
            step.await;
        }
        self.flush().await;
        self.0.catalog.close().await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut server = formatter.debug_struct("Server");
        server
            .field("name", &self.identity().name)
            .finish_non_exhaustive()
    }
}
