//! Questions on the stateless revision, where the client answers by repeating its request.

use std::collections::BTreeMap;
use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::peer::ANSWER_DEADLINE;
use super::seal::Seal;
use crate::context::APPROVAL_KEY;
use crate::{Error, JsonObject, Result, ResultExt, lock};

const MAX_ROUNDS: u32 = 32;

/// One run of a request that may take several.
pub(super) struct Round {
    method: String,
    /// Left as text, since most calls never need to read them again.
    params: String,
    sealed: Option<String>,
    responses: JsonObject,
    progress: Mutex<Progress>,
    stuck: Notify,
    last: CancellationToken,
}

#[derive(Default)]
struct Progress {
    history: History,
    unanswered: JsonObject,
}

/// What travels in `requestState`.
#[derive(Default, Serialize, Deserialize)]
struct History {
    rounds: u32,
    /// When the user approved the call. Further rounds do not renew that.
    approved: Option<i64>,
    exchanges: BTreeMap<String, Exchange>,
}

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
            last: CancellationToken::new(),
        }
    }

    pub(super) async fn resume(&self, seal: &Seal, caller: &str) -> Result<()> {
        let Some(sealed) = &self.sealed else {
            return Ok(());
        };
        let mut history: History = seal
            .open(sealed, &self.subject(caller)?, Timestamp::now())
            .await?;
        for (key, exchange) in history
            .exchanges
            .iter_mut()
            .filter(|(_, each)| each.answer.is_none())
        {
            exchange.answer = self.responses.get(key).cloned();
        }
        history.advance(Timestamp::now())?;
        lock(&self.progress).history = history;
        Ok(())
    }

    /// With no answer yet this waits, for the call to be dropped and the question sent. It gives
    /// `None` if the call cannot be dropped.
    pub(super) async fn answer(&self, key: &str, request: Value) -> Option<Value> {
        let answer = self.look_up(key, request);
        if answer.is_none() {
            self.stuck.notify_one();
            self.last.cancelled().await;
        }
        answer
    }

    /// Fails the open questions, since the call may not be repeated.
    pub(super) fn make_last(&self) {
        self.last.cancel();
    }

    fn look_up(&self, key: &str, request: Value) -> Option<Value> {
        let question = BASE64.encode(Sha256::digest(request.to_string()));
        let mut progress = lock(&self.progress);
        let answer = match progress.history.exchanges.remove(key) {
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
        progress.history.exchanges.insert(key.to_owned(), exchange);
        answer
    }

    pub(super) async fn unanswered(&self) {
        self.stuck.notified().await;
    }

    /// The result that asks for the next round.
    pub(super) fn input_required(&self, seal: &Seal, caller: &str) -> Result<Value> {
        let progress = lock(&self.progress);
        let sealed = seal.close(&progress.history, &self.subject(caller)?, Timestamp::now())?;
        Ok(json!({
            "resultType": "input_required",
            "inputRequests": progress.unanswered,
            "requestState": sealed,
        }))
    }

    /// Who asks for what, in a form that does not depend on how the client writes JSON.
    fn subject(&self, caller: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Asked {
            name: Option<String>,
            uri: Option<String>,
            arguments: Option<JsonObject>,
        }

        let asked = serde_json::from_str(&self.params);
        let Asked {
            name,
            uri,
            arguments,
        } = asked.or_fail("unreadable_arguments", "The request cannot be read")?;
        let mut subject = json!([
            caller,
            self.method,
            name,
            uri,
            arguments.unwrap_or_default()
        ]);
        subject.sort_all_objects();
        Ok(subject.to_string())
    }
}

impl History {
    fn advance(&mut self, now: Timestamp) -> Result<()> {
        self.rounds += 1;
        if self.rounds > MAX_ROUNDS {
            let message = format!("The call was still asking questions after {MAX_ROUNDS} rounds");
            return Err(Error::new("too_many_questions", message));
        }
        let approval = self.exchanges.get(APPROVAL_KEY);
        if approval.is_some_and(|approval| approval.answer.is_some()) {
            let approved = *self.approved.get_or_insert(now.as_second());
            if now.as_second() - approved >= ANSWER_DEADLINE.as_secs() as i64 {
                self.exchanges.remove(APPROVAL_KEY);
                self.approved = None;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn further_rounds_do_not_keep_an_approval_alive() {
        let yes = Exchange {
            question: String::new(),
            answer: Some(json!({"action": "accept"})),
        };
        let mut history = History::default();
        history.exchanges.insert(APPROVAL_KEY.to_owned(), yes);
        let alive = [0, 1, 2].map(|halves| {
            history
                .advance(Timestamp::UNIX_EPOCH + ANSWER_DEADLINE / 2 * halves)
                .unwrap();
            history.exchanges.contains_key(APPROVAL_KEY)
        });
        assert_eq!(alive, [true, true, false]);
    }

    #[test]
    fn an_unreadable_part_of_the_request_does_not_unbind_the_arguments() {
        let subject = |value: &str| {
            let params = format!(
                r#"{{"name": "t", "arguments": {{"v": {value}}}, "_meta": {{"x": "\ud83d"}}}}"#
            );
            Round::new("tools/call", &params, None, JsonObject::new())
                .subject("me")
                .unwrap()
        };
        assert_ne!(subject("1"), subject("2"));
    }
}
