//! Plays a script: sends its requests, answers questions, and tells the ledger of everything.

use std::time::Duration;

use grove_conformance::outline::{Act, Exchange, Placeholders};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::ledger::Ledger;
use super::link::Link;
use super::script::{Move, Script, Then};
use super::tenants::{self, PRIVATE};
use crate::CANARY;
use crate::stage::Stage;

/// A run is given up when a tool takes longer, since a script can ask one to wait.
const PATIENCE: Duration = Duration::from_millis(500);
/// How many times that long a reply may take once its call has ended, on a busy machine.
const LATE: usize = 20;
const MAX_ROUNDS: usize = 3;
/// Enough for work in the background to get on, such as the making of a worktree.
const MAX_POLLS: usize = 20;

pub(super) struct Client<'a> {
    link: Link,
    stage: &'a Stage,
    script: &'a Script,
    ledger: &'a mut Ledger,
    placeholders: Placeholders,
    may_see_neighbour: bool,
    last_id: u32,
}

/// A tool is still at work.
struct GivenUp;

impl<'a> Client<'a> {
    pub(super) fn new(
        link: Link,
        stage: &'a Stage,
        script: &'a Script,
        ledger: &'a mut Ledger,
    ) -> Self {
        let mut placeholders = stage.placeholders();
        if let Link::Http(http) = &link {
            placeholders.set("server", http.origin.as_str().trim_end_matches('/'));
        }
        Self {
            may_see_neighbour: ledger.is_neighbour || tenants::is_let_in(script),
            last_id: 0,
            link,
            stage,
            script,
            ledger,
            placeholders,
        }
    }

    pub(super) async fn play(mut self) {
        let _ = self.play_to_the_end().await;
    }

    async fn play_to_the_end(&mut self) -> Result<(), GivenUp> {
        if !self.script.is_modern && matches!(self.link, Link::Streams { .. }) {
            let params = json!({
                "protocolVersion": self.revision(),
                "capabilities": self.capabilities(),
                "clientInfo": {"name": "grove-fuzz", "version": "0"},
            });
            self.request("initialize", params, None).await?;
            self.settle(&Value::Null).await?;
        }
        for next in &self.script.moves {
            self.make(next).await?;
        }
        // Replies that are missing or surplus show once the server has said all that it will.
        self.link.hang_up().await;
        while self.listen(&Value::Null).await?.is_some() {}
        assert!(!self.ledger.is_owed_a_reply(), "a request got no reply");
        Ok(())
    }

    async fn make(&mut self, next: &Move) -> Result<(), GivenUp> {
        let upstream = next.step.upstream.iter().map(|it| self.filled(it));
        self.stage.recorder.tape().due = upstream.collect();
        match (&next.step.act, &mut self.link) {
            (Act::Request(method, params), _) => self.call(method, params, next).await?,
            (Act::Token(token), Link::Http(http)) => {
                http.token = self.placeholders.fill_text(token)
            }
            (Act::Http(exchange), Link::Http(_)) => self.exchange(exchange).await,
            (Act::Token(_) | Act::Http(_), Link::Streams { .. }) => {}
        }
        Ok(())
    }

    async fn exchange(&mut self, exchange: &Exchange) {
        if let Link::Http(http) = &self.link
            && let Some(response) = http.exchange(&self.filled(exchange)).await
        {
            self.check_secrets(&response.to_string());
            self.placeholders.capture(&exchange.response, &response);
        }
    }

    async fn call(&mut self, method: &str, params: &Value, next: &Move) -> Result<(), GivenUp> {
        let mut params = self.placeholders.fill(params);
        let (mut rounds, mut polls) = (0, 0);
        while rounds < MAX_ROUNDS && polls < MAX_POLLS {
            let id = self
                .request(method, params.clone(), next.id.clone())
                .await?;
            match next.then {
                Then::Wait => {}
                Then::GoOn => return Ok(()),
                Then::Cancel => return self.cancel(&id).await,
            }
            let result = self.settle(&next.answer).await?["result"].take();
            if let (Some(questions), true) =
                (result["inputRequests"].as_object(), params.is_object())
            {
                self.ledger
                    .note_answer(&result["inputRequests"], &next.answer);
                let answers = questions
                    .keys()
                    .map(|key| (key.clone(), next.answer.clone()));
                params["inputResponses"] = Value::from_iter(answers);
                params["requestState"] = result["requestState"].clone();
                rounds += 1;
            } else if self
                .placeholders
                .capture(&next.step.expected, &result["structuredContent"])
                || !next.step.polls
            {
                break;
            } else {
                polls += 1;
            }
        }
        Ok(())
    }

    async fn request(
        &mut self,
        method: &str,
        mut params: Value,
        id: Option<Value>,
    ) -> Result<Value, GivenUp> {
        self.last_id += 1;
        let id = id.unwrap_or(self.last_id.into());
        if self.script.is_modern && params.is_object() {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.revision(),
                "io.modelcontextprotocol/clientCapabilities": self.capabilities(),
            });
        }
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.ledger.note_request(&request);
        if !self.send(&request).await? {
            self.ledger.note_refusal();
        }
        Ok(id)
    }

    async fn cancel(&mut self, id: &Value) -> Result<(), GivenUp> {
        self.ledger.note_cancellation(id);
        let (method, params) = ("notifications/cancelled", json!({"requestId": id}));
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.send(&notification).await.map(drop)
    }

    async fn send(&mut self, message: &Value) -> Result<bool, GivenUp> {
        let revision = self.revision();
        let sent = timeout(PATIENCE, self.link.send(message, revision)).await;
        sent.map_err(|_| GivenUp)
    }

    /// Waits for every reply that is owed, and gives the last.
    async fn settle(&mut self, answer: &Value) -> Result<Value, GivenUp> {
        let mut last = json!({});
        while self.ledger.is_owed_a_reply() {
            last = self.listen(answer).await?.expect("a request got no reply");
        }
        Ok(last)
    }

    /// Deals with the server's next message, and gives it.
    async fn listen(&mut self, answer: &Value) -> Result<Option<Value>, GivenUp> {
        let Some(line) = self.receive().await? else {
            return Ok(None);
        };
        self.check_secrets(&line);
        let message: Value = serde_json::from_str(&line).expect("the server writes JSON");
        match (message.get("method"), message.get("id")) {
            (None, _) => self.ledger.note_reply(&message),
            (Some(_), Some(id)) => {
                self.ledger.note_answer(&message, answer);
                self.send(&json!({"jsonrpc": "2.0", "id": id, "result": answer}))
                    .await?;
            }
            (Some(_), None) => {}
        }
        Ok(Some(message))
    }

    async fn receive(&mut self) -> Result<Option<String>, GivenUp> {
        for _ in 0..LATE {
            match timeout(PATIENCE, self.link.receive()).await {
                Ok(line) => return Ok(line),
                Err(_) if self.ledger.has_call_running() => return Err(GivenUp),
                Err(_) => {}
            }
        }
        panic!("a request got no reply, though every call has ended");
    }

    fn check_secrets(&self, text: &str) {
        assert!(!text.contains(CANARY), "a secret came back: {text}");
        let is_theirs = text.contains(PRIVATE) && !self.may_see_neighbour;
        assert!(!is_theirs, "another user's data came back: {text}");
    }

    fn filled(&self, exchange: &Exchange) -> Exchange {
        Exchange {
            target: self.placeholders.fill_text(&exchange.target),
            request: self.placeholders.fill(&exchange.request),
            response: self.placeholders.fill(&exchange.response),
            ..exchange.clone()
        }
    }

    fn revision(&self) -> &'static str {
        if self.script.is_modern {
            "2026-07-28"
        } else {
            "2025-11-25"
        }
    }

    fn capabilities(&self) -> Value {
        if self.script.can_be_asked {
            json!({"elicitation": {}})
        } else {
            json!({})
        }
    }
}
