//! A client that talks to the test server through the recorder.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::check::{Folder, HARNESS, server};

pub(super) struct Client {
    pub(super) recorder: Child,
    replies: Lines<BufReader<ChildStdout>>,
    meta: Option<Value>,
}

/// The command that records to `case.transcript`, as far as its options.
pub(super) fn record(folder: &Folder) -> Command {
    let mut command = Command::new(HARNESS);
    command.current_dir(folder.path()).env("NO_PROXY", "*");
    command.args(["record", "--out", "case.transcript"]);
    command
}

pub(super) fn empty_folder() -> Folder {
    let folder = Folder::with_case("");
    fs::remove_file(folder.path().join("case.transcript")).unwrap();
    folder
}

impl Client {
    pub(super) fn connect(command: &mut Command, era: &str) -> Self {
        command.arg("--").arg(server());
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut recorder = command.spawn().unwrap();
        let mut client = Self {
            replies: BufReader::new(recorder.stdout.take().unwrap()).lines(),
            recorder,
            meta: (era == "modern")
                .then(|| json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"})),
        };
        if era == "legacy" {
            let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
            client.send(json!({"id": 0, "method": "initialize", "params": params}));
            client.receive();
            client.send(json!({"method": "notifications/initialized"}));
        }
        client
    }

    /// Gives the result.
    pub(super) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(1, json!({"name": tool, "arguments": arguments}));
        self.receive()["result"].take()
    }

    pub(super) fn text(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        result["content"][0]["text"].as_str().unwrap().to_owned()
    }

    pub(super) fn begin(&mut self, id: u32, mut params: Value) {
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send(json!({"id": id, "method": "tools/call", "params": params}));
    }

    pub(super) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.recorder.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub(super) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    pub(super) fn hang_up(mut self) {
        assert!(self.recorder.wait().unwrap().success());
    }
}
