//! Prompts and resources.

use grove_mcp::prelude::*;
use grove_mcp::{PermissionFilter, Value, json};

use crate::{NoAudit, client, server};

#[grove_prompt(scopes = ["drafts"])]
async fn draft(#[arg(default = 3, max = 9)] lines: u8) -> String {
    format!("Write {lines} lines.")
}

#[grove_resource(uri = "notes://{folder}/{+path}")]
async fn note(folder: String, path: String) -> String {
    format!("{folder} | {path}")
}

#[grove_resource(uri = "notes://all/count")]
async fn count() -> u8 {
    2
}

#[tokio::test]
async fn a_prompt_is_validated_scoped_and_audited_like_a_tool() {
    let no_tools = PermissionFilter::default().allow_tools(["none"]).unwrap();
    let client = client(server().permissions(no_tools).prompt::<draft>());
    assert_eq!(
        client
            .prompt("draft", json!({"lines": "5"}))
            .await
            .unwrap()
            .text(),
        "Write 5 lines."
    );
    assert_eq!(client.audit()[0]["tool"], "prompt:draft");

    let too_many = client.prompt("draft", json!({"lines": "10"})).await;
    assert_eq!(too_many.unwrap_err().code(), "invalid_arguments");
    let stranger = client
        .as_caller(Caller::new("stranger"))
        .prompt("draft", json!({}))
        .await;
    assert_eq!(stranger.unwrap_err().code(), "insufficient_scope");
    let as_tool = client.call_json("prompt:draft", json!({})).await;
    assert_eq!(as_tool.unwrap_err().code(), "unknown_tool");
}

#[tokio::test]
async fn an_address_finds_its_resource() {
    let client = client(server().resource::<note>().resource::<count>());
    let cases = [
        ("notes://a%20b/c/d.txt", "text/plain", "a b | c/d.txt"),
        ("notes://all/count", "application/json", r#"{"result":2}"#),
    ];
    for (uri, mime_type, text) in cases {
        let contents = client.resource(uri).await.unwrap();
        assert_eq!(
            contents,
            [json!({"uri": uri, "mimeType": mime_type, "text": text})]
        );
    }
    for uri in ["notes://only-a-folder", "notes://%ff/x", "xnotes://a/b"] {
        assert_eq!(
            client.resource(uri).await.unwrap_err().code(),
            "unknown_resource",
            "{uri}"
        );
    }
}

#[grove_prompt]
async fn dialogue() -> ToolOutput {
    ToolOutput::new([
        Content::link("notes://all/count", "count"),
        Content::binary_resource("notes://cover", b"oak", "application/pdf").by_assistant(),
    ])
}

#[tokio::test]
async fn each_block_of_a_prompt_is_a_message_with_its_role() {
    let server = server()
        .prompt::<dialogue>()
        .audit(NoAudit)
        .build()
        .unwrap();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "dialogue", "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "prompts/get", "params": params});

    let (request, mut reply) = (request.to_string(), Vec::new());
    let served = server.serve_streams(request.as_bytes(), &mut reply);
    served.await.unwrap();

    let link = json!({"type": "resource_link", "uri": "notes://all/count", "name": "count"});
    let cover = json!({"uri": "notes://cover", "mimeType": "application/pdf", "blob": "b2Fr"});
    assert_eq!(
        serde_json::from_slice::<Value>(&reply).unwrap()["result"]["messages"],
        json!([
            {"role": "user", "content": link},
            {"role": "assistant", "content": {"type": "resource", "resource": cover}},
        ])
    );
}
