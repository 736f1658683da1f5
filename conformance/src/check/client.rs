//! A client that can say anything, and never waits without a bound.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Check;
use super::probe::EXIT;
use crate::deadline::Deadline;
use crate::error::Stop;
use crate::link::{Event, Link, MAX_MESSAGE_BYTES, Network, Stdio};
use crate::listener::Listener;
use crate::protocol::{CAPABILITIES_KEY, VERSION_KEY, client_info};
use crate::report::excerpt;
use crate::{Error, Revision};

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
    link: Box<dyn Link>,
    listener: Option<Listener>,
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
        let (link, listener) = connect(check)?;
        Ok(Self {
            check,
            link,
            listener,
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
        let client = client_info();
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
        let log = self.link.stop();
        self.listener.map_or(log, |mut listener| {
            // How it ends is no finding, but it gets the chance to clean up.
            let _ = listener.wind_down(&Deadline::after(EXIT, &self.check.interrupt));
            listener.stop()
        })
    }

    fn wait(
        &mut self,
        patience: Duration,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>, Halt> {
        let deadline = Deadline::after(patience, &self.check.interrupt);
        let mut seen = 0;
        loop {
            if let Some(offset) = self.responses[seen..].iter().position(&wanted) {
                return Ok(Some(self.responses.remove(seen + offset)));
            }
            seen = self.responses.len();
            if deadline.has_passed().map_err(Halt::Harness)? {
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

/// Starts the server if that is ours to do, and opens a link to it.
fn connect(check: &Check) -> Result<(Box<dyn Link>, Option<Listener>), Error> {
    let address = check.endpoint.address()?;
    let mut listener = None;
    if let Some(program) = &check.program {
        let unstarted = |cause| Error::io("start", program, cause);
        let (mut command, args) = (Command::new(program), &check.args);
        let args = args.iter().chain(&check.endpoint.args);
        let Some(address) = &address else {
            let link = Stdio::start(command.args(args)).map_err(unstarted)?;
            return Ok((Box::new(link), None));
        };
        command.args(args.map(|arg| {
            arg.to_str()
                .map_or(arg.clone(), |it| address.fill(it).into())
        }));
        let mut started = Listener::start(&mut command).map_err(unstarted)?;
        match started.await_port(address, &Deadline::after(check.timeout, &check.interrupt)) {
            Ok(()) => listener = Some(started),
            Err(Stop::Error(error)) => return Err(error),
            Err(Stop::Failed(why)) => return Err(Error::new(format!("{why}\n{}", started.stop()))),
        }
    }
    let address = address.ok_or_else(|| Error::new("there is no server to check"))?;
    let link = Network::connect(address, check.token.clone());
    Ok((Box::new(link), listener))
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
