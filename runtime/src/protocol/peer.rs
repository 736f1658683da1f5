//! The client, as one request knows it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::encode::notification;
use super::outbox::Outbox;
use super::revision::Revision;
use super::round::Round;
use super::session::Session;
use crate::context::question_after_write;
use crate::{Capability, Error, LogLevel, Result, Server};

/// How long a question may go unanswered.
pub(super) const ANSWER_DEADLINE: Duration = Duration::from_secs(600);

/// The client, as one request knows it.
pub(crate) struct Peer {
    pub(crate) client: Arc<Client>,
    pub(crate) progress_token: Option<Value>,
    pub(super) session: Arc<Session>,
    pub(super) outbox: Outbox,
    pub(super) log_level: Option<LogLevel>,
    /// Present when a stateless client can answer questions, or claims to have.
    pub(super) round: Option<Box<Round>>,
}

/// What a client has said of itself, in the handshake or with a request.
pub(crate) struct Client {
    pub(super) revision: Revision,
    pub(super) capabilities: Capabilities,
}

/// The kinds of question that a client answers. Whatever else it declares, which may be
/// megabytes, is not kept for the life of its session.
#[derive(Default)]
pub(super) struct Capabilities([bool; Capability::ALL.len()]);

pub(crate) struct Question<'a> {
    pub(crate) key: &'a str,
    pub(crate) kind: Capability,
    pub(crate) params: Value,
}

impl Peer {
    pub(crate) fn server(&self) -> &Server {
        &self.session.server
    }

    /// Whether the client answers a question by repeating its request.
    #[cfg(feature = "client")]
    pub(crate) fn has_rounds(&self) -> bool {
        self.round.is_some()
    }

    /// The least level that the client wants in its log.
    pub(crate) fn log_level(&self) -> Option<LogLevel> {
        if self.client.revision.is_stateless() {
            self.log_level
        } else {
            Some(self.session.log_level())
        }
    }

    /// Dropped if the client is not reading, so that a chatty tool cannot fill memory.
    pub(crate) fn notify(&self, method: &str, params: Value) {
        if !self.outbox.is_full() {
            self.outbox.send(&notification(method, params));
        }
    }

    pub(crate) async fn ask(&self, mut question: Question<'_>) -> Result<Value> {
        let mut fields = question.params["requestedSchema"]["properties"]
            .as_object()
            .into_iter()
            .flatten();
        if self.client.revision < Revision::V2025_11_25
            && fields.any(|(_, field)| field["type"] == "array")
        {
            return Err(Error::new(
                "client_unable",
                "This client is too old to show a multiple choice",
            ));
        }
        let secrets = self.server().secrets();
        match question.kind {
            Capability::Elicitation => secrets.redact_for_user(&mut question.params),
            Capability::Sampling | Capability::Roots => secrets.redact_value(&mut question.params),
        }
        let request = json!({"method": question.kind.method(), "params": question.params});
        match &self.round {
            Some(round) => round
                .answer(question.key, request)
                .await
                .ok_or_else(question_after_write),
            None => self.session.ask(&self.outbox, request).await,
        }
    }

    /// Takes up the answers that a repeated request carries.
    pub(crate) async fn resume(&self, caller: &str) -> Result<()> {
        match &self.round {
            Some(round) => round.resume(self.server().seal(), caller).await,
            None => Ok(()),
        }
    }

    /// Fails the questions that only another round could answer.
    pub(crate) fn refuse_another_round(&self) {
        if let Some(round) = &self.round {
            round.make_last();
        }
    }

    /// Ends when a question has come up that only another round can answer.
    pub(crate) async fn needs_another_round(&self) {
        match &self.round {
            Some(round) => round.unanswered().await,
            None => std::future::pending().await,
        }
    }
}

impl Client {
    /// A client of which only the revision is known.
    pub(super) fn on(revision: Revision) -> Arc<Self> {
        Arc::new(Self {
            revision,
            capabilities: Capabilities::default(),
        })
    }

    pub(crate) fn supports(&self, capability: Capability) -> bool {
        let too_old =
            capability == Capability::Elicitation && self.revision < Revision::V2025_06_18;
        self.capabilities.0[capability as usize] && !too_old
    }
}

impl Capabilities {
    pub(super) fn declared(capabilities: &Value) -> Self {
        Self(Capability::ALL.map(|capability| {
            let declared = &capabilities[capability.name()];
            let only_urls = declared.get("url").is_some() && declared.get("form").is_none();
            declared.is_object() && !only_urls
        }))
    }
}
