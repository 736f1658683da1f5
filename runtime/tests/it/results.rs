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

type Reply<T> = Result<T, String>;
type Count = Reply<u8>;

#[grove_type]
struct PagedResult<T> {
    items: Vec<T>,
}

#[grove_tool(tier = "read")]
async fn aliased(fails: bool) -> Count {
    if fails { Err("No count".into()) } else { Ok(3) }
}

#[grove_tool(tier = "read")]
async fn nested() -> Result<Reply<u8>> {
    Ok(Err("No count".into()))
}

#[grove_tool(tier = "read")]
async fn wrapped() -> Option<Box<Reply<u8>>> {
    Some(Box::new(Err("No count".into())))
}

#[grove_tool(tier = "read")]
async fn paged() -> PagedResult<Reply<u8>> {
    let items = vec![Err("No count".into())];
    PagedResult { items }
}

#[grove_tool(tier = "read")]
async fn lookalike() -> Value {
    json!({"Err": "only a key"})
}

#[tokio::test]
async fn a_failure_is_known_by_its_type_and_not_by_its_name() {
    let server = server()
        .tool::<aliased>()
        .tool::<nested>()
        .tool::<wrapped>();
    let client = client(server.tool::<paged>().tool::<lookalike>());
    assert_eq!(client.call(aliased { fails: false }).await.unwrap(), 3);
    for (tool, arguments) in [
        ("aliased", json!({"fails": true})),
        ("nested", json!({})),
        ("wrapped", json!({})),
    ] {
        let error = client.call_json(tool, arguments).await.unwrap_err();
        assert_eq!((error.code(), error.message()), ("failed", "No count"));
    }
    assert_eq!(client.call(paged {}).await.unwrap().items.len(), 1);
    assert_eq!(
        client.call(lookalike {}).await.unwrap()["Err"],
        "only a key"
    );
}

#[grove_type]
struct Statistics {
    rows: Vec<Row>,
    optional: Option<f64>,
}

#[grove_type]
struct Row {
    mean: f32,
}

#[grove_tool(tier = "read")]
async fn statistics(mean: String) -> Result<Statistics> {
    let rows = [1.0, mean.parse()?].map(|mean| Row { mean }).into();
    let optional = Some(f64::NAN);
    Ok(Statistics { rows, optional })
}

#[grove_tool(tier = "read")]
async fn ratio() -> f64 {
    f64::NEG_INFINITY
}

#[tokio::test]
async fn a_number_that_json_lacks_is_an_error_that_names_its_field() {
    let client = client(server().tool::<statistics>().tool::<ratio>());
    let with_mean = async |mean| client.call_json("statistics", json!({"mean": mean})).await;
    for mean in ["NaN", "inf"] {
        assert_eq!(
            with_mean(mean).await.unwrap_err().message(),
            format!("`rows[1].mean` in the result is {mean}, which JSON cannot hold")
        );
    }
    assert_eq!(
        with_mean("2").await.unwrap().text(),
        r#"{"rows":[{"mean":1.0},{"mean":2.0}],"optional":null}"#
    );
    let error = client.call(ratio {}).await.unwrap_err();
    assert_eq!(
        error.message(),
        "The result is -inf, which JSON cannot hold"
    );
}
