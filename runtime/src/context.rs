//! A running call's line to its client.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::protocol::Peer;
use crate::{Caller, DangerousPermit};

/// A running call's line to its client. A tool gets it by declaring `context: &Context`.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    caller: Caller,
    /// Absent on the command line and in tests.
    peer: Option<Peer>,
    cancellation: CancellationToken,
    abandoned: AtomicBool,
    permit: OnceLock<DangerousPermit>,
}

impl Context {
    pub(crate) fn new(caller: Caller, peer: Option<Peer>) -> Self {
        Self(Arc::new(Inner {
            caller,
            peer,
            cancellation: CancellationToken::new(),
            abandoned: AtomicBool::new(false),
            permit: OnceLock::new(),
        }))
    }

    /// Who makes the call.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Tells the client how far the work has come, if it asked to be told.
    ///
    /// `done` has to grow from one report to the next. An empty message is left out.
    pub fn progress(&self, done: f64, total: Option<f64>, message: &str) {
        let Some(peer) = self.listening_peer() else {
            return;
        };
        let Some(token) = &peer.progress_token else {
            return;
        };
        let mut params = json!({"progressToken": token, "progress": done});
        if let Some(total) = total {
            params["total"] = total.into();
        }
        if !message.is_empty() {
            params["message"] = message.into();
        }
        peer.notify("notifications/progress", params);
    }

    /// Whether the client has stopped waiting, or the server is stopping.
    ///
    /// A read is then dropped at its next `.await`. A write runs on, and may use this to stop at
    /// a point where that is safe.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancellation.is_cancelled()
    }

    /// Waits until the call [is cancelled](Self::is_cancelled).
    pub async fn cancelled(&self) {
        self.0.cancellation.cancelled().await;
    }

    /// Cancels for a client that wants to hear no more of the call.
    pub(crate) fn abandon(&self) {
        self.0.abandoned.store(true, Ordering::Relaxed);
        self.cancel();
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.0.abandoned.load(Ordering::Relaxed)
    }

    /// Cancels, and leaves the call to say how it ended.
    pub(crate) fn cancel(&self) {
        self.0.cancellation.cancel();
    }

    pub(crate) fn peer(&self) -> Option<&Peer> {
        self.0.peer.as_ref()
    }

    fn listening_peer(&self) -> Option<&Peer> {
        self.peer().filter(|_| !self.is_abandoned())
    }

    /// The call's one permit. Only code that runs after confirmation may hand it out.
    pub(crate) fn permit(&self) -> &DangerousPermit {
        self.0.permit.get_or_init(DangerousPermit::issue)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = formatter.debug_struct("Context");
        context.field("caller", &self.caller().id());
        context.finish_non_exhaustive()
    }
}
