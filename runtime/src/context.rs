//! A running call's line to its client.

mod form;
mod patience;
mod questions;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::patience::Patience;
pub(crate) use self::questions::{APPROVAL_KEY, question_after_write};
pub use self::questions::{Answer, Capability, Root};
use crate::protocol::Peer;
use crate::{Caller, DangerousPermit, JsonObject};

/// A running call's line to its client. A tool gets it by declaring `context: &Context`.
///
/// # Questions
///
/// [`ask`](Self::ask), [`sample`](Self::sample) and [`roots`](Self::roots) each put a question to
/// the client and wait for the answer. Questions that are joined go in one round.
///
/// On revision 2026-07-28 the client answers by repeating the request, so **the function runs again
/// from its start**, and finds the earlier answers under their keys. Hence ask first: a question
/// after a permit has been spent is an error, on every revision. Time spent waiting for an answer
/// does not count against the tool's deadline; a question has ten minutes. Word a question the same
/// on each run, or it is asked again, for up to 32 rounds.
///
/// ```
/// use grove_mcp::{Answer, prelude::*};
///
/// #[grove_type]
/// struct Guest {
///     /// What should we call you?
///     name: String,
/// }
///
/// /// Greet the user.
/// #[grove_tool(tier = "read")]
/// async fn greet(context: &Context) -> Result<String> {
///     Ok(match context.ask("guest", "Who is there?").await? {
///         Answer::Accepted(Guest { name }) => format!("Hello, {name}!"),
///         Answer::Declined | Answer::Dismissed => "Hello!".to_owned(),
///     })
/// }
/// ```
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    caller: Caller,
    line: Line,
    cancellation: CancellationToken,
    abandoned: AtomicBool,
    permit: OnceLock<DangerousPermit>,
    patience: Patience,
}

/// Who is at the other end.
pub(crate) enum Line {
    /// The command line.
    Nobody,
    Client(Peer),
    /// A test, with the results that it gives to questions, by key.
    Script(JsonObject),
}

/// How much a message to the client's log matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "these are syslog's levels")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

impl Context {
    pub(crate) fn new(caller: Caller, line: Line) -> Self {
        Self(Arc::new(Inner {
            caller,
            line,
            cancellation: CancellationToken::new(),
            abandoned: AtomicBool::new(false),
            permit: OnceLock::new(),
            patience: Patience::default(),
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
        let Some(peer) = self.listening_peer().filter(|_| done.is_finite()) else {
            return;
        };
        let Some(token) = &peer.progress_token else {
            return;
        };
        let mut params = json!({"progressToken": token, "progress": done});
        if let Some(total) = total.filter(|total| total.is_finite()) {
            params["total"] = total.into();
        }
        if !message.is_empty() {
            params["message"] = peer.server().secrets().redact(message).into();
        }
        peer.notify("notifications/progress", params);
    }

    /// Sends a line to the client's log, if it wants lines of this level.
    pub fn log(&self, level: LogLevel, message: &str) {
        let wanted = |peer: &&Peer| peer.log_level().is_some_and(|least| level >= least);
        if let Some(peer) = self.listening_peer().filter(wanted) {
            let data = peer.server().secrets().redact(message);
            peer.notify(
                "notifications/message",
                json!({"level": level, "data": data}),
            );
        }
    }

    /// Whether the client has stopped waiting or has its reply, or the server is stopping.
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

    /// Cancels, and leaves the call to say how it ended.
    pub(crate) fn cancel(&self) {
        self.0.cancellation.cancel();
    }

    /// Cancels for a client that wants to hear no more of the call.
    pub(crate) fn abandon(&self) {
        self.0.abandoned.store(true, Ordering::Relaxed);
        self.cancel();
    }

    pub(crate) fn is_abandoned(&self) -> bool {
        self.0.abandoned.load(Ordering::Relaxed)
    }

    pub(crate) fn peer(&self) -> Option<&Peer> {
        match &self.0.line {
            Line::Client(peer) => Some(peer),
            Line::Nobody | Line::Script(_) => None,
        }
    }

    fn listening_peer(&self) -> Option<&Peer> {
        self.peer().filter(|_| !self.is_abandoned())
    }

    /// The call's one permit. Only code that runs after confirmation may hand it out.
    pub(crate) fn permit(&self) -> &DangerousPermit {
        self.0.permit.get_or_init(DangerousPermit::issue)
    }

    pub(crate) fn patience(&self) -> &Patience {
        &self.0.patience
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut context = formatter.debug_struct("Context");
        context.field("caller", &self.caller().id());
        context.finish_non_exhaustive()
    }
}
