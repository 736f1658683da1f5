//! Killing the server in the middle of a change.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Scratch;

const BYTES: usize = 8 << 20;

#[test]
fn a_killed_write_leaves_a_whole_file() {
    let new = "b".repeat(BYTES);
    let arguments = json!({"path": "f", "content": new});
    check("write_file", &arguments, "old", &new);
}

#[test]
fn a_killed_edit_leaves_a_whole_file() {
    let rest = "-".repeat(BYTES);
    let arguments = json!({"path": "f", "old_text": "old", "new_text": "newer"});
    let [old, new] = ["old", "newer"].map(|start| format!("{start}{rest}"));
    check("edit_file", &arguments, &old, &new);
}

/// Kills the server at the first sign in the workspace that it has begun to write.
fn check(tool: &str, arguments: &Value, old: &str, new: &str) {
    let scratch = Scratch::new();
    scratch.put("f", old);
    let mut server = Command::new(env!("CARGO_BIN_EXE_weft"))
        .args(["mcp-server", "--workspace"])
        .arg(scratch.path(""))
        .env_clear()
        .env("HOME", scratch.folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let call = json!({"name": tool, "arguments": arguments});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ] {
        let (input, line) = (server.stdin.as_mut().unwrap(), format!("{message}\n"));
        input.write_all(line.as_bytes()).unwrap();
    }

    let has_begun = || {
        fs::read_dir(scratch.path("")).unwrap().count() > 1
            || scratch.path("f").metadata().unwrap().len() != old.len() as u64
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    while !has_begun() && Instant::now() < deadline {
        std::thread::yield_now();
    }
    server.kill().unwrap();
    server.wait().unwrap();

    assert!(has_begun(), "the server never wrote");
    let left = scratch.get("f");
    assert!(left == old || left == new, "{} bytes are left", left.len());
}
