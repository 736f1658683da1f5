//! Tells clients that something they may have cached has changed.

use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};

/// How many changes a client may fall behind before it misses some.
const BACKLOG: usize = 1024;

/// Tells listening clients that something has changed.
///
/// A tool gets it by declaring `changes: &Changes`, and other code from
/// [`ServerBuilder::changes`](crate::ServerBuilder::changes). A provider's changes are announced
/// without it.
#[derive(Clone, Debug)]
pub struct Changes(broadcast::Sender<Change>);

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Tools,
    Prompts,
    Resources,
    Resource(String),
}

pub(crate) struct Listener(broadcast::Receiver<Change>);

impl Changes {
    pub(super) fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    /// The list of tools has changed.
    pub fn tools(&self) {
        self.announce(Change::Tools);
    }

    /// The list of prompts has changed.
    pub fn prompts(&self) {
        self.announce(Change::Prompts);
    }

    /// The list of resources has changed.
    pub fn resources(&self) {
        self.announce(Change::Resources);
    }

    /// What is at this address has changed. Only clients that subscribed to it are told.
    pub fn resource(&self, uri: impl Into<String>) {
        self.announce(Change::Resource(uri.into()));
    }

    pub(crate) fn subscribe(&self) -> Listener {
        Listener(self.0.subscribe())
    }

    fn announce(&self, change: Change) {
        // This fails when nobody is listening.
        let _ = self.0.send(change);
    }
}

impl Listener {
    pub(crate) async fn next(&mut self) -> Change {
        match self.0.recv().await {
            Ok(change) => change,
            // Of all that may have been missed, a stale list of tools does the most harm.
            Err(RecvError::Lagged(_)) => Change::Tools,
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }
}

impl Change {
    pub(crate) fn method(&self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
            Self::Resource(_) => "notifications/resources/updated",
        }
    }

    pub(crate) fn params(&self) -> Value {
        match self {
            Self::Resource(uri) => json!({"uri": uri}),
            _ => json!({}),
        }
    }
}
