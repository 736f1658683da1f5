//! Our decoder has to agree with rmcp's wherever rmcp accepts a message.
//!
//! Each line goes to a server whose one tool gives its arguments back, so its reply shows how the
//! line was read.

use std::sync::LazyLock;

use grove_mcp::{
    AuditRecord, AuditSink, ProviderCall, Result, Server, Tier, ToolOutput, ToolProvider, ToolSpec,
    async_trait,
};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use serde_json::{Value, json};

use crate::sandbox;

const OPENING: &str = r#"{"jsonrpc":"2.0","id":"opening","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}"#;
const CLOSING: &str =
    r#"{"jsonrpc":"2.0","id":"closing","method":"tools/call","params":{"name":"echo"}}"#;
const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let builder = Server::builder("echo", "1").provider("", Echo).audit(Echo);
    builder.build().expect("the server is sound")
});

pub(crate) fn run(input: &[u8]) {
    let line = Vec::from_iter(
        input
            .iter()
            .map(|&byte| if byte == b'\n' { b'\r' } else { byte }),
    );
    let shown = String::from_utf8_lossy(&line);
    let replies = replies_to(&line);
    assert!(replies.len() <= 1, "{shown} got {replies:?}");
    match (
        serde_json::from_slice::<ClientJsonRpcMessage>(&line),
        replies.first(),
    ) {
        (Ok(JsonRpcMessage::Request(theirs)), reply) => {
            let reply = reply.unwrap_or_else(|| panic!("{shown} got no reply"));
            assert_eq!(reply["id"], json!(theirs.id), "{shown} got {reply}");
            let code = reply["error"]["code"].as_i64();
            assert!(
                !matches!(code, Some(PARSE_ERROR | INVALID_REQUEST)),
                "{shown} got {reply}"
            );
            if let ClientRequest::CallToolRequest(call) = theirs.request
                && call.params.name == "echo"
                && call.params.input_responses.is_none()
                && call.params.request_state.is_none()
                && !shown.contains("_meta")
            {
                let theirs = json!(call.params.arguments.unwrap_or_default());
                assert_eq!(
                    reply["result"]["structuredContent"], theirs,
                    "{shown} got {reply}"
                );
            }
        }
        // rmcp takes a request with a bad id for a notification, and leaves its client waiting.
        (Ok(_), Some(reply)) => assert!(has_id(&line), "{shown} got {reply}"),
        (Ok(_), None) => {}
        (Err(_), reply) => {
            let is_text = str::from_utf8(&line).is_ok();
            let code = reply.and_then(|reply| reply["error"]["code"].as_i64());
            assert!(
                is_text || code == Some(PARSE_ERROR),
                "{shown} got {reply:?}"
            );
        }
    }
}

fn has_id(line: &[u8]) -> bool {
    type Members<'a> = std::collections::HashMap<String, &'a serde_json::value::RawValue>;
    serde_json::from_slice::<Members<'_>>(line).is_ok_and(|it| it.contains_key("id"))
}

/// The server also has to go on serving.
fn replies_to(line: &[u8]) -> Vec<Value> {
    let input = [
        OPENING.as_bytes(),
        CLOSING.as_bytes(),
        line,
        CLOSING.as_bytes(),
    ]
    .join(&b'\n');
    let mut output = Vec::new();
    sandbox::block_on(SERVER.serve_streams(&input[..], &mut output)).expect("it is in memory");
    let output = String::from_utf8(output).expect("the server writes UTF-8");
    let mut messages = Vec::from_iter(output.lines().skip(2).map(read_reply));
    let closing = messages.iter().rposition(|it| it["id"] == "closing");
    messages.remove(closing.expect("the next request is answered"));
    messages.retain(|it| it.get("method").is_none());
    messages
}

fn read_reply(line: &str) -> Value {
    let reply: Value = serde_json::from_str(line).expect("the server writes JSON");
    let kinds = ["result", "error", "method"].map(|name| reply.get(name));
    assert!(
        reply["jsonrpc"] == "2.0" && kinds.iter().flatten().count() == 1,
        "{line}"
    );
    reply
}

struct Echo;

#[async_trait]
impl ToolProvider for Echo {
    async fn tools(&self) -> Result<Vec<ToolSpec>> {
        Ok(vec![
            ToolSpec::new("echo", Tier::Read)
                .with_input_schema(json!({"type": "object"}))
                .verbatim(),
        ])
    }

    async fn call(&self, call: ProviderCall) -> Result<ToolOutput> {
        Ok(ToolOutput::default().with_structured(call.arguments().clone()))
    }
}

#[async_trait]
impl AuditSink for Echo {
    async fn record(&self, _: &AuditRecord<'_>) -> Result<()> {
        Ok(())
    }
}
