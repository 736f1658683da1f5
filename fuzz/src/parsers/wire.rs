//! Our decoder has to agree with rmcp's wherever rmcp accepts a message.
//!
//! Each line goes to a server whose one tool gives its arguments back, so its reply shows how the
//! line was read. It has a prompt and a resource too, so that it reads the parameters of their methods.

use std::sync::LazyLock;

use grove_mcp::{
    AuditRecord, AuditSink, LogLevel, ProviderCall, Result, Server, Tier, ToolOutput, ToolProvider,
    ToolSpec, async_trait, grove_prompt, grove_resource,
};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use serde_json::{Value, from_value, json};

use crate::sandbox;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const INVALID_PARAMS: i64 = -32602;
/// How the decoder's refusals begin. A name that is unknown gets the same code, with other words.
const UNREADABLE: [&str; 5] = [
    "The parameters cannot be read",
    "The parameters do not fit",
    "`params` must be",
    "`arguments` must be",
    "`name` is missing",
];

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let builder = Server::builder("echo", "1").provider("", Echo).audit(Echo);
    let builder = builder.prompt::<greet>().resource::<page>();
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
            assert!(
                !(is_read_whole(&theirs.request) && is_refused_as_unreadable(reply)),
                "rmcp reads {shown}, which got {reply}"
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

/// Whether rmcp knows the method, and has not passed over a part that is of the wrong type.
fn is_read_whole(request: &ClientRequest) -> bool {
    let read = json!(request);
    let meta = |key: &str| &read["params"]["_meta"][format!("io.modelcontextprotocol/{key}")];
    // rmcp keeps `_meta` as a map, and reads these only when it is asked for them.
    let has_sound_meta = from_value::<Option<String>>(meta("protocolVersion").clone()).is_ok()
        && from_value::<Option<LogLevel>>(meta("logLevel").clone()).is_ok();
    has_sound_meta
        && match request {
            ClientRequest::CustomRequest(_) => false,
            // It drops a list's parameters if they do not fit.
            ClientRequest::ListToolsRequest(list) => list.params.is_some(),
            ClientRequest::ListPromptsRequest(list) => list.params.is_some(),
            ClientRequest::ListResourcesRequest(list) => list.params.is_some(),
            ClientRequest::ListResourceTemplatesRequest(list) => list.params.is_some(),
            _ => true,
        }
}

fn is_refused_as_unreadable(reply: &Value) -> bool {
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    reply["error"]["code"] == INVALID_PARAMS && UNREADABLE.iter().any(|it| message.starts_with(it))
}

fn has_id(line: &[u8]) -> bool {
    type Members<'a> = std::collections::HashMap<String, &'a serde_json::value::RawValue>;
    serde_json::from_slice::<Members<'_>>(line).is_ok_and(|it| it.contains_key("id"))
}

/// The server also has to go on serving.
fn replies_to(line: &[u8]) -> Vec<Value> {
    // Replies come in any order. These ids are longer than the line, so none can be its own.
    let ids =
        ["opening", "before", "after"].map(|name| format!("{name}{}", " ".repeat(line.len())));
    let request = |id: &str, method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
    };
    let client = json!({"name": "a", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let opening = request(&ids[0], "initialize", hello);
    let [before, after] = [1, 2].map(|at| request(&ids[at], "tools/call", json!({"name": "echo"})));
    let input = [
        opening.as_bytes(),
        before.as_bytes(),
        line,
        after.as_bytes(),
    ]
    .join(&b'\n');
    let mut output = Vec::new();
    sandbox::block_on(SERVER.serve_streams(&input[..], &mut output)).expect("it is in memory");
    let output = String::from_utf8(output).expect("the server writes UTF-8");
    let mut messages = Vec::from_iter(output.lines().map(read_reply));
    for id in ids {
        let reply = messages.iter().position(|it| it["id"] == id);
        messages.remove(reply.expect("the requests around the line are answered"));
    }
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

/// Greets someone.
#[grove_prompt]
async fn greet(
    /// Who.
    name: Option<String>,
) -> String {
    name.unwrap_or_default()
}

/// A page.
#[grove_resource(uri = "a://{name}")]
async fn page(
    /// Which.
    name: String,
) -> String {
    name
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

#[cfg(test)]
mod tests {
    /// The oracle knows a refusal by its words, so it would go blind if those changed.
    #[test]
    fn each_refusal_of_the_decoder_is_recognised() {
        for (method, params) in [
            ("tools/list", r#"{"cursor":1}"#),
            ("resources/read", "{}"),
            ("ping", "[]"),
            ("prompts/get", r#"{"name":"greet","arguments":1}"#),
            ("prompts/get", "{}"),
        ] {
            let line =
                format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
            let replies = super::replies_to(line.as_bytes());
            assert!(super::is_refused_as_unreadable(&replies[0]), "{replies:?}");
        }
    }
}
