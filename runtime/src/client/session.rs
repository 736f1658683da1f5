//! What one handshake has agreed.

use std::sync::{Arc, OnceLock};

use reqwest::header::HeaderValue;
use tokio_util::sync::CancellationToken;

use crate::protocol::Revision;

/// A request stays in the session that it began in, so that an answer to a server's question never
/// reaches that server's successor. Revision 2026-07-28 has one that never gets an id.
pub(super) struct ClientSession {
    offered: Revision,
    pub(super) agreed: OnceLock<Revision>,
    pub(super) id: OnceLock<HeaderValue>,
    /// Cancelled once the server no longer knows the id.
    pub(super) lost: CancellationToken,
}

impl ClientSession {
    pub(super) fn new(offered: Revision) -> Arc<Self> {
        Arc::new(Self {
            offered,
            agreed: OnceLock::new(),
            id: OnceLock::new(),
            lost: CancellationToken::new(),
        })
    }

    pub(super) fn revision(&self) -> Revision {
        *self.agreed.get().unwrap_or(&self.offered)
    }
}
