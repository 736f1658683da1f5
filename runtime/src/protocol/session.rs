//! What the server keeps for one client between its messages.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::decode::RequestId;
use super::encode::notification;
use super::outbox::Outbox;
use super::peer::{ANSWER_DEADLINE, Client};
use crate::{Context, Error, LogLevel, Result, Server, lock};

pub(super) const MAX_SUBSCRIPTIONS: usize = 1_000;
/// Of all the addresses that a client watches.
pub(super) const MAX_SUBSCRIBED_BYTES: usize = 512 << 10;

pub(super) struct Session {
    pub(super) server: Server,
    /// Cancelled when the client can send no more.
    pub(super) closed: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) handshake: Option<Arc<Client>>,
    pub(super) in_flight: HashMap<RequestId, Context>,
    pub(super) log_level: Option<LogLevel>,
    pub(super) subscriptions: HashSet<String>,
    questions: HashMap<RequestId, oneshot::Sender<Result<Value>>>,
    questions_asked: i128,
}

impl Session {
    pub(super) fn new(server: Server, closed: CancellationToken) -> Self {
        Self {
            server,
            closed,
            state: Mutex::default(),
        }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn log_level(&self) -> LogLevel {
        self.state().log_level.unwrap_or(LogLevel::Info)
    }

    /// Sends a request of the server's own, and waits for its result.
    pub(super) async fn ask(&self, outbox: &Outbox, mut request: Value) -> Result<Value> {
        let (answer, answered) = oneshot::channel();
        let id = {
            let mut state = self.state();
            state.questions_asked += 1;
            let id = RequestId::Number(state.questions_asked);
            state.questions.insert(id.clone(), answer);
            id
        };
        request["jsonrpc"] = "2.0".into();
        request["id"] = json!(id);
        outbox.send(&request);

        let _open = OpenQuestion {
            session: self,
            outbox,
            id,
        };
        match self
            .closed
            .run_until_cancelled(timeout(ANSWER_DEADLINE, answered))
            .await
        {
            Some(Ok(Ok(result))) => result,
            Some(_) => Err(Error::new(
                "unanswered",
                "The client did not answer in time",
            )),
            None => Err(Error::new(
                "unanswered",
                "The client left without answering",
            )),
        }
    }

    pub(super) fn take_answer(&self, id: &RequestId, result: impl FnOnce() -> Result<Value>) {
        let question = self.state().questions.remove(id);
        if let Some(question) = question {
            let _ = question.send(result());
        }
    }
}

/// Withdraws a question that is dropped unanswered, so that its form leaves the user's screen.
struct OpenQuestion<'a> {
    session: &'a Session,
    outbox: &'a Outbox,
    id: RequestId,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.session.state().questions.remove(&self.id).is_some() {
            self.outbox.send(&notification(
                "notifications/cancelled",
                json!({"requestId": self.id}),
            ));
        }
    }
}
