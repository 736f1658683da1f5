//! A client that can say anything, and never waits without a bound.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Check;
use crate::link::{Event, Link, MAX_MESSAGE_BYTES, Stdio};
use crate::report::excerpt;
use crate::{Error, Revision};

pub(super) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(super) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// How often a wait looks for an interruption, or for the server's end.
const TICK: Duration = Duration::from_millis(20);
const MAX_MESSAGES: usize = 10_000;
const MAX_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

/// Why a conversation cannot go on.
pub(super) enum Halt {
    Silent(String),
    Flooded,
    Ended {
        clean: bool,
        how: String,
    },
    /// The server answered, with something that leaves nothing to go on.
    Unusable(String),
    Harness(Error),
}

/// One run of the server.
pub(super) struct Client<'a> {
    check: &'a Check,
    link: Stdio,
    pub(super) revision: Revision,
    last_id: u64,
    messages: usize,
    bytes: usize,
    /// Responses that nothing has claimed yet.
    responses: Vec<Value>,
    /// The first line of output that was no JSON-RPC message.
    pub(super) noise: Option<String>,
}

impl<'a> Client<'a> {
    pub(super) fn start(check: &'a Check, revision: Revision) -> Result<Self, Error> {
        let link = Stdio::start(Command::new(&check.program).args(&check.args))
            .map_err(|cause| Error::io("start", &check.program, cause))?;
        Ok(Self {
            check,
            link,
            revision,
            last_id: 0,
            messages: 0,
            bytes: 0,
            responses: Vec::new(),
            noise: None,
        })
    }

    /// Makes the revision's opening exchange, and gives the server's response.
    pub(super) fn open(&mut self) -> Result<Value, Halt> {
        if self.revision.is_modern() {
            return self.request("server/discover", json!({}));
        }
        let response = self.initialize(&self.revision.to_string())?;
        if response.get("result").is_some() {
            self.notify("notifications/initialized");
        }
        Ok(response)
    }

    pub(super) fn initialize(&mut self, version: &str) -> Result<Value, Halt> {
        let client = json!({"name": "grove-conformance", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        self.request("initialize", params)
    }

    /// A request with a new id and the metadata of the revision. It is not sent.
    pub(super) fn compose(&mut self, method: &str, mut params: Value) -> Value {
        if self.revision.is_modern() {
            params["_meta"] = json!({VERSION_KEY: self.revision.to_string(), CAPABILITIES_KEY: {}});
        }
        self.last_id += 1;
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
    }

    /// A request that every server has to answer, and that changes nothing.
    pub(super) fn harmless(&mut self) -> Value {
        match self.revision.is_modern() {
            true => self.compose("server/discover", json!({})),
            false => self.compose("ping", json!({})),
        }
    }

    pub(super) fn request(&mut self, method: &str, params: Value) -> Result<Value, Halt> {
        let request = self.compose(method, params);
        self.exchange(&request)
    }

    pub(super) fn exchange(&mut self, request: &Value) -> Result<Value, Halt> {
        self.link.send(request.to_string());
        let timeout = self.check.timeout;
        let response = self.wait(timeout, |response| response["id"] == request["id"])?;
        let method = request["method"].as_str().unwrap_or_default();
        response.ok_or_else(|| Halt::Silent(format!("no reply to `{method}` within {timeout:?}")))
    }

    pub(super) fn notify(&mut self, method: &str) {
        let notification = json!({"jsonrpc": "2.0", "method": method});
        self.link.send(notification.to_string());
    }

    pub(super) fn write(&mut self, bytes: Vec<u8>) {
        self.link.write(bytes);
    }

    /// The next response that nothing has claimed, if it comes in time.
    pub(super) fn any_response(&mut self, patience: Duration) -> Result<Option<Value>, Halt> {
        self.wait(patience, |_| true)
    }

    /// Closes the server's input, and gives the halt that follows.
    pub(super) fn hang_up(&mut self, patience: Duration) -> Halt {
        self.link.hang_up();
        let halt = self.wait(patience, |_| false).err();
        halt.unwrap_or(Halt::Silent(format!("still running after {patience:?}")))
    }

    /// Kills what is left of the server, and gives the end of its standard error.
    pub(super) fn stop(self) -> String {
        Box::new(self.link).stop()
    }

    fn wait(
        &mut self,
        patience: Duration,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>, Halt> {
        let start = Instant::now();
        let mut seen = 0;
        loop {
            if let Some(offset) = self.responses[seen..].iter().position(&wanted) {
                return Ok(Some(self.responses.remove(seen + offset)));
            }
            seen = self.responses.len();
            if self.check.interrupt.load(Ordering::Relaxed) {
                return Err(Halt::Harness(Error::new("interrupted")));
            }
            if start.elapsed() >= patience {
                return Ok(None);
            }
            match self.link.receive(TICK) {
                Event::Message(line) => self.sort(&line)?,
                Event::Quiet => {}
                Event::Ended { clean, how } => return Err(Halt::Ended { clean, how }),
            }
        }
    }

    fn sort(&mut self, line: &[u8]) -> Result<(), Halt> {
        self.messages += 1;
        self.bytes += line.len();
        if self.messages > MAX_MESSAGES || self.bytes > MAX_BYTES {
            return Err(Halt::Flooded);
        }
        let message = parse(line).unwrap_or_default();
        let has = |member| message.get(member).is_some();
        let is_response = has("result") != has("error");
        let is_batch = message[0]["jsonrpc"] == "2.0";
        if !is_batch && (message["jsonrpc"] != "2.0" || has("method") == is_response) {
            (self.noise).get_or_insert_with(|| excerpt(String::from_utf8_lossy(line).trim()));
        }
        if is_response || is_batch {
            self.responses.push(message);
        } else if has("method") && has("id") {
            let mut reply = json!({"jsonrpc": "2.0", "id": message["id"]});
            match message["method"] == "ping" {
                true => reply["result"] = json!({}),
                false => reply["error"] = json!({"code": -32601, "message": "Method not found"}),
            }
            self.link.send(reply.to_string());
        }
        Ok(())
    }
}

/// A server may quote our deep arrays or lone surrogates. That is still JSON, though no `Value` can
/// hold it, so such a member becomes null.
fn parse(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().or_else(|| {
        let members: HashMap<String, &RawValue> = serde_json::from_slice(line).ok()?;
        let value = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).unwrap_or_default();
        let members = members.into_iter().map(|(name, raw)| (name, value(raw)));
        Some(members.collect())
    })
}

/// A response in a few words.
pub(super) fn gist(response: &Value) -> String {
    match response.get("error") {
        Some(error) => excerpt(&format!("error {} {}", error["code"], error["message"])),
        None if response["result"]["isError"] == true => "an `isError` result".to_owned(),
        None => "a result".to_owned(),
    }
}
