//! The driver. It shares the machine with the server, so it has one thread, blocks in `read`,
//! and builds no JSON trees for calls.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Write};
use std::mem;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::process::{Link, Process};

const REVISION: &str = "2025-11-25";
const BUFFER_SIZE: usize = 64 * 1024;
const MAX_CALLS_PER_FLOOD: u32 = 2_000_000;
const CALLS_PER_WRITE: u32 = 100;
/// A write that waits this long has been held up.
const HELD_UP: Duration = Duration::from_secs(1);

pub(crate) struct Client {
    process: Process,
    input: BufWriter<File>,
    output: BufReader<File>,
    line: String,
    ledger: Ledger,
}

/// A request's reply, and the times that leave out the driver's own work on the JSON.
pub(crate) struct Exchange {
    pub(crate) reply: Value,
    pub(crate) sent: Instant,
    pub(crate) arrived: Instant,
}

pub(crate) struct Listed {
    pub(crate) tools: usize,
    pub(crate) arrived: Instant,
}

impl Client {
    /// Starts a server that has the echo tool, and returns once it has listed it.
    pub(crate) fn start(command: Command, link: Link) -> Result<Self> {
        let mut client = Self::open(command, link)?;
        client.list_with("echo")?;
        Ok(client)
    }

    /// Starts any server, and makes the handshake.
    pub(crate) fn open(command: Command, link: Link) -> Result<Self> {
        let (process, input, output) = Process::spawn(command, link)?;
        let mut client = Self {
            process,
            input: BufWriter::with_capacity(BUFFER_SIZE, input),
            output: BufReader::with_capacity(BUFFER_SIZE, output),
            line: String::new(),
            ledger: Ledger::default(),
        };
        let opened = client.request(
            "initialize",
            json!({
                "protocolVersion": REVISION,
                "capabilities": {},
                "clientInfo": {"name": "grove-bench", "version": "0"},
            }),
        )?;
        ensure!(
            opened["result"]["protocolVersion"] == REVISION,
            "not opened: {opened}"
        );
        client.send(json!({"method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// Lists the tools, among which has to be this one.
    pub(crate) fn list_with(&mut self, name: &str) -> Result<Listed> {
        let Exchange { reply, arrived, .. } = self.exchange("tools/list", json!({}))?;
        let tools = reply["result"]["tools"].as_array();
        let tools = tools.filter(|tools| tools.iter().any(|tool| tool["name"] == name));
        let tools = tools
            .with_context(|| format!("no {name} in {reply}"))?
            .len();
        Ok(Listed { tools, arrived })
    }

    /// Keeps `in_flight` calls open for `duration`, and returns the calls a second.
    pub(crate) fn flood(&mut self, in_flight: usize, duration: Duration) -> Result<f64> {
        self.flood_until(in_flight, MAX_CALLS_PER_FLOOD, duration)
    }

    /// The same, but it makes no more than `most_calls`.
    pub(crate) fn flood_until(
        &mut self,
        in_flight: usize,
        most_calls: u32,
        duration: Duration,
    ) -> Result<f64> {
        let started = Instant::now();
        let mut calls = 0;
        while started.elapsed() < duration && calls < most_calls {
            while self.ledger.in_flight < in_flight && calls < most_calls {
                self.send_call()?;
                calls += 1;
            }
            self.input.flush()?;
            self.receive_reply()?;
            while self.output.buffer().contains(&b'\n') {
                self.receive_reply()?;
            }
        }
        self.receive_the_rest()?;
        Ok(f64::from(calls) / started.elapsed().as_secs_f64())
    }

    /// Sends calls and reads nothing until the server stops taking them, then checks every reply.
    /// The link has to be sockets, on which a write can have a deadline.
    pub(crate) fn send_until_held_up(&mut self, most_calls: u32) -> Result<()> {
        let socket = UnixStream::from(OwnedFd::from(self.input.get_ref().try_clone()?));
        socket.set_write_timeout(Some(HELD_UP))?;
        for _ in 0..most_calls / CALLS_PER_WRITE {
            // These fit in the buffer, so only the flush can fail, and it keeps what is unsent.
            (0..CALLS_PER_WRITE).try_for_each(|_| self.send_call())?;
            match self.input.flush() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    socket.set_write_timeout(None)?;
                    while self.ledger.in_flight > CALLS_PER_WRITE as usize {
                        self.receive_reply()?;
                    }
                    self.input.flush()?;
                    return self.receive_the_rest();
                }
                flushed => flushed?,
            }
        }
        bail!("the server took {most_calls} calls whose replies were not read")
    }

    /// Times one call.
    pub(super) fn call(&mut self) -> Result<Duration> {
        let started = Instant::now();
        self.send_call()?;
        self.input.flush()?;
        self.receive_reply()?;
        Ok(started.elapsed())
    }

    pub(crate) fn process_id(&self) -> u32 {
        self.process.id
    }

    /// Closes the server's input, and waits for it to exit.
    pub(crate) fn finish(self) -> Result<()> {
        drop(self.input);
        self.process.wait()
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        Ok(self.exchange(method, params)?.reply)
    }

    pub(crate) fn exchange(&mut self, method: &str, params: Value) -> Result<Exchange> {
        let request = line(json!({"id": method, "method": method, "params": params}));
        let sent = Instant::now();
        self.input.write_all(request.as_bytes())?;
        self.input.flush()?;
        self.read_line()?;
        let arrived = Instant::now();
        let reply: Value = serde_json::from_str(&self.line)?;
        ensure!(reply["id"] == method, "not the reply to {method}: {reply}");
        Ok(Exchange {
            reply,
            sent,
            arrived,
        })
    }

    /// Queues a message, which leaves with the next request or when the input is closed.
    pub(crate) fn send(&mut self, message: Value) -> Result<()> {
        Ok(self.input.write_all(line(message).as_bytes())?)
    }

    fn send_call(&mut self) -> Result<()> {
        let id = self.ledger.open();
        Ok(writeln!(
            self.input,
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"echo","arguments":{{"text":"{TEXT}{id}"}}}}}}"#
        )?)
    }

    fn receive_the_rest(&mut self) -> Result<()> {
        while self.ledger.in_flight > 0 {
            self.receive_reply()?;
        }
        Ok(())
    }

    fn receive_reply(&mut self) -> Result<()> {
        self.read_line()?;
        let settled = self.ledger.settle(&self.line);
        settled.with_context(|| format!("bad reply: {}", self.line.trim_end()))
    }

    fn read_line(&mut self) -> Result<()> {
        self.line.clear();
        let length = self.output.read_line(&mut self.line)?;
        ensure!(
            length > 0,
            "the server exited or timed out before it replied"
        );
        Ok(())
    }
}

fn line(mut message: Value) -> String {
    message["jsonrpc"] = "2.0".into();
    format!("{message}\n")
}

/// A call's text is this and its id, so that no two replies are alike.
const TEXT: &str = "hello from call ";

/// Holds the server to one right reply for each call.
#[derive(Default)]
struct Ledger {
    /// Indexed by request id.
    awaited: Vec<bool>,
    in_flight: usize,
}

impl Ledger {
    /// Returns the id for a new call.
    fn open(&mut self) -> usize {
        self.in_flight += 1;
        self.awaited.push(true);
        self.awaited.len() - 1
    }

    fn settle(&mut self, reply: &str) -> Result<()> {
        let Reply { id, result } = serde_json::from_str(reply)?;
        ensure!(!result.is_error, "the call failed");
        let [Block { text }] = result.content;
        let echoed = text.strip_prefix(TEXT).and_then(|id| id.parse().ok());
        ensure!(echoed == Some(id), "the text is not the one sent");
        ensure!(
            self.awaited.get_mut(id).is_some_and(mem::take),
            "no such call is open"
        );
        self.in_flight -= 1;
        Ok(())
    }
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: usize,
    #[serde(borrow)]
    result: CallResult<'a>,
}

#[derive(Deserialize)]
struct CallResult<'a> {
    #[serde(borrow)]
    content: [Block<'a>; 1],
    #[serde(default, rename = "isError")]
    is_error: bool,
}

#[derive(Deserialize)]
struct Block<'a> {
    text: &'a str,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_right_reply_settles_a_call() {
        let reply = |id: u8, echoed: u8, is_error: bool| {
            let content = json!([{"type": "text", "text": format!("{TEXT}{echoed}")}]);
            json!({"id": id, "result": {"content": content, "isError": is_error}})
        };
        let mut ledger = Ledger::default();
        ledger.open();
        for (reply, settles) in [
            (json!({"id": 0, "error": {"code": -32603}}), false),
            (reply(0, 0, true), false),
            (reply(0, 1, false), false),
            (reply(1, 1, false), false),
            (reply(0, 0, false), true),
            (reply(0, 0, false), false),
        ] {
            assert_eq!(
                ledger.settle(&reply.to_string()).is_ok(),
                settles,
                "{reply}"
            );
        }
    }
}
