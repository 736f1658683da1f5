//! A question that one server puts, and whose answer reaches another.
#![cfg(test)]

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use grove_mcp::prelude::*;
use grove_mcp::{UsedAnswers, Value, async_trait, json};

use crate::{NoAudit, server};

const KEY: [u8; 32] = [7; 32];

#[grove_tool(tier = "write")]
async fn publish() -> &'static str {
    "published"
}

#[derive(Clone, Default)]
pub(crate) struct Used(Arc<Mutex<HashSet<String>>>);

#[async_trait]
impl UsedAnswers for Used {
    async fn first_use(&self, id: &str, _: Duration) -> Result<bool> {
        Ok(self.0.lock().unwrap().insert(id.to_owned()))
    }
}

/// Calls `publish` on a new replica.
async fn reply_of(replica: ServerBuilder, mut params: Value) -> Value {
    params["name"] = "publish".into();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let (request, mut reply) = (request.to_string(), Vec::new());

    let replica = replica.tool::<publish>().audit(NoAudit).build().unwrap();
    replica
        .serve_streams(request.as_bytes(), &mut reply)
        .await
        .unwrap();
    serde_json::from_slice(&reply).unwrap()
}

#[tokio::test]
async fn an_answer_counts_once_and_only_where_the_key_is_shared() {
    let used = Used::default();
    let replica = |key: [u8; 32]| server().share_answers(&key, used.clone());
    let asked = &reply_of(replica(KEY), json!({})).await["result"];
    let question = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let answered = json!({
        "requestState": asked["requestState"],
        "inputResponses": {question: {"action": "accept"}},
    });

    for (replica, runs) in [
        (server(), false),
        (replica([8; 32]), false),
        (replica(KEY), true),
        (replica(KEY), false),
    ] {
        let reply = reply_of(replica, answered.clone()).await;
        assert_eq!(
            reply["result"]["content"][0]["text"] == "published",
            runs,
            "{reply}"
        );
    }
}

#[test]
fn a_key_that_could_be_guessed_is_an_error_at_assembly() {
    for key in [&[][..], &KEY[..31]] {
        let server = server().audit(NoAudit).share_answers(key, Used::default());
        let error = server.build().unwrap_err();
        assert!(error.message().contains("at least 32"), "{error}");
    }
}
