//! The driver. It shares the machine with the server, so it has one thread, blocks in `read`,
//! and builds no JSON trees for calls.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::mem;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::process::{Link, Process};

const REVISION: &str = "2025-11-25";
const BUFFER_SIZE: usize = 64 * 1024;
const MAX_CALLS_PER_FLOOD: u32 = 2_000_000;

pub(crate) struct Client {
    process: Process,
    input: BufWriter<File>,
    output: BufReader<File>,
    line: String,
    ledger: Ledger,
}

impl Client {
    /// Starts the server, and returns once it has listed its tools.
    pub(super) fn start(command: Command, link: Link) -> Result<Self> {
        let mut client = Self::open(command, link)?;
        let listed = client.request("tools/list", json!({}))?;
        let mut tools = listed["result"]["tools"].as_array().into_iter().flatten();
        ensure!(
            tools.any(|tool| tool["name"] == "echo"),
            "no echo tool: {listed}"
        );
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
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        writeln!(client.input, "{initialized}")?;
        Ok(client)
    }

    /// Keeps `in_flight` calls open for `duration`, and returns the calls a second.
    pub(super) fn flood(&mut self, in_flight: usize, duration: Duration) -> Result<f64> {
        let started = Instant::now();
        let mut calls = 0;
        while started.elapsed() < duration && calls < MAX_CALLS_PER_FLOOD {
            while self.ledger.in_flight < in_flight {
                self.send_call()?;
                calls += 1;
            }
            self.input.flush()?;
            self.receive_reply()?;
            while self.output.buffer().contains(&b'\n') {
                self.receive_reply()?;
            }
        }
        while self.ledger.in_flight > 0 {
            self.receive_reply()?;
        }
        Ok(f64::from(calls) / started.elapsed().as_secs_f64())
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
        let request = json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params});
        writeln!(self.input, "{request}")?;
        self.input.flush()?;
        self.read_line()?;
        Ok(serde_json::from_str(&self.line)?)
    }

    fn send_call(&mut self) -> Result<()> {
        let id = self.ledger.open();
        Ok(writeln!(
            self.input,
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"echo","arguments":{{"text":"{TEXT}{id}"}}}}}}"#
        )?)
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
