//! Questions on the stateless revision, where the client answers by repeating its request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use super::seal::Seal;
use crate::context::APPROVAL_KEY;
use crate::{JsonObject, Result, lock};

/// One run of a request that may take several.
pub(super) struct Round {
    method: String,
    /// Left as text, since most calls never need to read them again.
    params: String,
    sealed: Option<String>,
    responses: JsonObject,
    progress: Mutex<Progress>,
    stuck: Notify,
}

#[derive(Default)]
struct Progress {
    history: History,
    unanswered: JsonObject,
}

/// The questions so far, by key. This is what travels in `requestState`.
type History = BTreeMap<String, Exchange>;

#[derive(Serialize, Deserialize)]
struct Exchange {
    /// A digest, so that an answer counts only for the very question that was shown.
    question: String,
    answer: Option<Value>,
}

impl Round {
    pub(super) fn new(
        method: &str,
        params: &str,
        sealed: Option<String>,
        responses: JsonObject,
    ) -> Self {
        Self {
            method: method.to_owned(),
            params: params.to_owned(),
            sealed,
            responses,
            progress: Mutex::default(),
            stuck: Notify::new(),
        }
    }

    pub(super) async fn resume(&self, seal: &Seal, caller: &str) -> Result<()> {
        let Some(sealed) = &self.sealed else {
            return Ok(());
        };
        let mut history: History = seal
            .open(sealed, &self.subject(caller), Timestamp::now())
            .await?;
        for (key, exchange) in history.iter_mut().filter(|(_, each)| each.answer.is_none()) {
            exchange.answer = self.responses.get(key).cloned();
        }
        lock(&self.progress).history = history;
        Ok(())
    }

    /// Never ends if there is no answer yet. The call is then dropped, and the question sent.
    pub(super) async fn answer(&self, key: &str, request: Value) -> Value {
        match self.look_up(key, request) {
            Some(answer) => answer,
            None => {
                self.stuck.notify_one();
                std::future::pending().await
            }
        }
    }

    fn look_up(&self, key: &str, request: Value) -> Option<Value> {
        let question = BASE64.encode(Sha256::digest(request.to_string()));
        let mut progress = lock(&self.progress);
        let answer = match progress.history.remove(key) {
            Some(earlier) => earlier.answer.filter(|_| earlier.question == question),
            // A client may answer ahead of being asked, but it cannot approve in that way.
            None if self.sealed.is_none() && key != APPROVAL_KEY => {
                self.responses.get(key).cloned()
            }
            None => None,
        };
        if answer.is_none() {
            progress.unanswered.insert(key.to_owned(), request);
        }
        let exchange = Exchange {
            question,
            answer: answer.clone(),
        };
        progress.history.insert(key.to_owned(), exchange);
        answer
    }

    pub(super) async fn unanswered(&self) {
        self.stuck.notified().await;
    }

    /// The result that asks for the next round.
    pub(super) fn input_required(&self, seal: &Seal, caller: &str) -> Result<Value> {
        let progress = lock(&self.progress);
        let sealed = seal.close(&progress.history, &self.subject(caller), Timestamp::now())?;
        Ok(json!({
            "resultType": "input_required",
            "inputRequests": progress.unanswered,
            "requestState": sealed,
        }))
    }

    /// Who asks for what, in a form that does not depend on how the client writes JSON.
    fn subject(&self, caller: &str) -> String {
        let params: Value = serde_json::from_str(&self.params).unwrap_or_default();
        let arguments = params["arguments"]
            .as_object()
            .filter(|given| !given.is_empty());
        let mut subject = json!([
            caller,
            self.method,
            params["name"],
            params["uri"],
            arguments
        ]);
        subject.sort_all_objects();
        subject.to_string()
    }
}
