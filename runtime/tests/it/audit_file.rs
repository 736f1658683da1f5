//! The audit log's file under floods.
#![cfg(test)]

use std::fs::{self, File};
use std::num::NonZeroU32;
use std::path::Path;

use grove_mcp::prelude::*;
use grove_mcp::{AuditLog, RateLimit, Value, json};

use crate::server;

#[grove_tool(tier = "write")]
async fn save(_text: Value) {}

#[grove_tool(tier = "read")]
async fn look(_text: Value) {}

async fn call_all(server: ServerBuilder, log: &Path, calls: impl Iterator<Item = (&str, Value)>) {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let requests = calls.zip(0..).map(|((name, arguments), id)| {
        let params = json!({"name": name, "arguments": arguments, "_meta": meta});
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
        )
    });
    let server = server.tool::<save>().tool::<look>();
    let server = server.audit(AuditLog::open(log).unwrap()).build().unwrap();
    let requests = String::from_iter(requests);
    server
        .serve_streams(requests.as_bytes(), tokio::io::sink())
        .await
        .unwrap();
    server.close().await;
}

fn records(path: &Path) -> Vec<Value> {
    let text = fs::read_to_string(path).unwrap();
    Vec::from_iter(text.lines().map(|line| serde_json::from_str(line).unwrap()))
}

#[tokio::test]
async fn a_flood_of_refusals_is_summed_up() {
    const FLOOD: usize = 1_000;
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("audit.jsonl");
    let large = Value::from_iter((0..4).map(|key| (key.to_string(), "x".repeat(2_000))));
    let names = Vec::from_iter((0..FLOOD).map(|number| format!("absent_{number:0>200}")));
    let calls = [("save", json!({"text": "real", "confirm": true}))]
        .into_iter()
        .chain((0..FLOOD).map(|_| ("look", large.clone())))
        .chain(names.iter().map(|name| (name.as_str(), json!({}))));
    let limited = server().rate_limiter(RateLimit::per_minute(NonZeroU32::MIN));
    call_all(limited, &log, calls).await;

    assert!(fs::metadata(&log).unwrap().len() < 1 << 20);
    let records = records(&log);
    let refused = records
        .iter()
        .filter(|record| record["outcome"] == "refused");
    let count: u64 = refused
        .map(|record| record["count"].as_u64().unwrap_or(1))
        .sum();
    assert_eq!(count, 2 * FLOOD as u64);
    let summed = |tool: &str, code: &str| {
        let mut summaries = records.iter().filter(|record| record["count"].is_u64());
        summaries.any(|record| record["tool"] == tool && record["code"] == code)
    };
    assert!(summed("look", "rate_limited") && summed("*", "unknown_tool"));
    let saves = records.iter().filter(|record| record["tool"] == "save");
    assert_eq!(
        Vec::from_iter(saves.map(|record| &record["outcome"])),
        ["started", "ok"]
    );
}

#[tokio::test]
async fn the_records_of_writes_outlast_their_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = |ending: &str| folder.path().join(format!("audit.jsonl{ending}"));
    let calls = [
        (
            "save",
            json!({"text": {"a": 1, "outcome": "refused"}, "confirm": true}),
        ),
        ("save", json!({"text": {"a": 1, "outcome": "ok"}})),
        ("look", json!({"text": {"a": 1, "tier": "write"}})),
    ];
    call_all(server(), &path(".8"), calls.into_iter()).await;
    File::create(path("")).unwrap().set_len(32 << 20).unwrap();
    call_all(
        server(),
        &path(""),
        [("look", json!({"text": 1}))].into_iter(),
    )
    .await;

    assert!(!path(".8").exists());
    let kept = records(&path(".writes"));
    assert_eq!(
        Vec::from_iter(kept.iter().map(|record| &record["outcome"])),
        ["started", "ok"]
    );
}
