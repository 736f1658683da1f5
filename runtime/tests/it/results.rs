//! Every shape of return value, on the wire and through a typed request.

use std::num::ParseIntError;

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};

use crate::{client, server};

#[grove_type]
#[derive(Debug, PartialEq)]
struct SearchResult {
    hits: u32,
}

#[derive(serde::Serialize)]
struct Schemaless {
    ok: bool,
}

#[grove_tool(tier = "read")]
async fn object() -> SearchResult {
    SearchResult { hits: 2 }
}

#[grove_tool(tier = "read")]
async fn text() -> Result<String> {
    Ok("{\"looks\": \"like JSON\"}".into())
}

#[grove_tool(tier = "read")]
async fn list() -> Vec<u8> {
    vec![1, 2]
}

#[grove_tool(tier = "read")]
async fn maybe(hits: Option<u32>) -> Option<SearchResult> {
    hits.map(|hits| SearchResult { hits })
}

#[grove_tool(tier = "read")]
async fn unit() {}

#[grove_tool(tier = "read")]
async fn schemaless() -> Schemaless {
    Schemaless { ok: true }
}

#[grove_tool(tier = "read")]
async fn image() -> Content {
    Content::image(b"png", "image/png")
}

#[grove_tool(tier = "read")]
async fn parse(text: String) -> Result<u8, ParseIntError> {
    text.parse()
}

#[grove_tool(tier = "read")]
async fn fail() -> Result<()> {
    Err(Error::new("broken", "It broke")
        .with_hint("Mend it.")
        .with_cause("private"))
}

fn tools() -> ServerBuilder {
    let server = server()
        .tool::<object>()
        .tool::<text>()
        .tool::<list>()
        .tool::<maybe>()
        .tool::<unit>();
    server
        .tool::<schemaless>()
        .tool::<image>()
        .tool::<parse>()
        .tool::<fail>()
}

#[tokio::test]
async fn each_type_has_its_shape() {
    let cases: [(_, Option<Value>, _, _); _] = [
        ("object", Some(json!({"hits": 2})), r#"{"hits":2}"#, true),
        ("text", None, r#"{"looks": "like JSON"}"#, false),
        (
            "list",
            Some(json!({"result": [1, 2]})),
            r#"{"result":[1,2]}"#,
            true,
        ),
        (
            "maybe",
            Some(json!({"result": null})),
            r#"{"result":null}"#,
            true,
        ),
        ("unit", None, "Done.", false),
        (
            "schemaless",
            Some(json!({"ok": true})),
            r#"{"ok":true}"#,
            false,
        ),
    ];
    let client = client(tools());
    for ((name, structured, text, described), tool) in cases.into_iter().zip(client.tools().await) {
        let output = client.call_json(name, json!({})).await.unwrap();
        assert_eq!(
            (output.structured(), &*output.text()),
            (structured.as_ref(), text),
            "{name}"
        );
        assert_eq!(tool.get("outputSchema").is_some(), described, "{name}");
    }
}

#[tokio::test]
async fn a_typed_request_gets_a_typed_result() -> Result<()> {
    let client = client(tools());
    assert_eq!(client.call(object {}).await?, SearchResult { hits: 2 });
    assert_eq!(client.call(list {}).await?, [1, 2]);
    assert_eq!(client.call(maybe { hits: None }).await?, None);
    assert_eq!(
        client.call(maybe { hits: Some(1) }).await?,
        Some(SearchResult { hits: 1 })
    );
    assert_eq!(client.call(parse { text: "7".into() }).await?, 7);
    client.call(unit {}).await?;
    let block = json!({"type": "image", "data": "cG5n", "mimeType": "image/png"});
    assert_eq!(client.call(image {}).await?.to_json(), block);
    Ok(())
}

#[tokio::test]
async fn errors_keep_their_code_and_hint() {
    let client = client(tools());
    let error = client.call(fail {}).await.unwrap_err();
    assert_eq!(
        (error.code(), error.message(), error.hint()),
        ("broken", "It broke", Some("Mend it."))
    );
    assert!(!client.audit()[0].to_string().contains("private"));

    let error = client.call(parse { text: "x".into() }).await.unwrap_err();
    assert_eq!(
        (error.code(), error.message()),
        ("failed", "invalid digit found in string")
    );
}
