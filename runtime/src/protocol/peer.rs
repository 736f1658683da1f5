//! The client, as one request knows it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::outbox::Outbox;
use super::revision::Revision;

/// The client, as one request knows it.
pub(crate) struct Peer {
    pub(crate) client: Arc<Client>,
    pub(crate) outbox: Outbox,
    pub(crate) progress_token: Option<Value>,
}

/// What a client has said of itself, in the handshake or with a request.
pub(crate) struct Client {
    pub(crate) revision: Revision,
    #[expect(dead_code, reason = "no request goes to the client")]
    pub(crate) capabilities: Value,
}

impl Peer {
    /// Dropped if the client is not reading, so that a chatty tool cannot fill memory.
    pub(crate) fn notify(&self, method: &str, params: Value) {
        if !self.outbox.is_full() {
            self.outbox
                .send(&json!({"jsonrpc": "2.0", "method": method, "params": params}));
        }
    }
}
