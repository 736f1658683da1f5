//! What a tool gets, given what a model sends.

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};

use crate::{client, server};

#[grove_type]
struct Point {
    x: i32,
    label: Option<String>,
}

#[grove_type]
#[serde(rename_all = "snake_case")]
enum Speed {
    Fast,
    Slow,
}

#[grove_tool(tier = "read")]
async fn show(
    #[arg(min = 1, max = 9)] count: Option<u8>,
    #[arg(default = 10, min = 1, max = 100, clamp)] limit: u32,
    #[arg(max = 5)] text: Option<String>,
    flag: Option<bool>,
    points: Option<Vec<Point>>,
    speed: Option<Speed>,
    wide: Option<u32>,
    any: Option<Value>,
) -> Value {
    json!({"count": count, "limit": limit, "text": text, "flag": flag, "points": points, "speed": speed, "wide": wide, "any": any})
}

#[grove_tool(tier = "read")]
async fn need(r#type: String, value: Value) -> String {
    format!("{type} {value}", r#type = r#type)
}

async fn call(tool: &str, arguments: Value) -> Result<ToolOutput> {
    client(server().tool::<show>().tool::<need>())
        .call_json(tool, arguments)
        .await
}

#[tokio::test]
async fn what_real_clients_send_is_understood() {
    let point = json!([{"x": 1, "label": null}]);
    let cases = [
        ("count", json!("5"), json!(5)),
        ("count", json!(5.0), json!(5)),
        ("count", json!("5.0"), json!(5)),
        ("count", json!(null), json!(null)),
        ("limit", json!(null), json!(10)),
        ("limit", json!(-3), json!(1)),
        ("limit", json!("1000"), json!(100)),
        ("flag", json!("true"), json!(true)),
        ("points", json!(r#"[{"x": "1"}]"#), point.clone()),
        ("points", json!([r#"{"x": 1.0, "label": null}"#]), point),
        ("text", json!("5"), json!("5")),
        ("text", json!("null"), json!("null")),
        ("text", json!("ééééé"), json!("ééééé")),
        ("any", json!("[1]"), json!("[1]")),
        (
            "any",
            json!([[[1]], {"a": null}]),
            json!([[[1]], {"a": null}]),
        ),
    ];
    for (name, sent, expected) in cases {
        let output = call("show", json!({name: sent})).await.unwrap();
        assert_eq!(
            output.structured().unwrap()[name],
            expected,
            "{name}: {sent}"
        );
    }
}

#[tokio::test]
async fn a_refusal_names_the_field() {
    let cases = [
        (
            json!({"count": 10}),
            "`count` is greater than the maximum of 9",
        ),
        (json!({"count": 1.5}), "`count` is not of type \"integer\""),
        (
            json!({"text": "too long"}),
            "`text` is longer than 5 characters",
        ),
        (json!({"text": 5}), "`text` is not of type \"string\""),
        (
            json!({"speed": "warp"}),
            r#"`speed` must be one of ["fast","slow"]"#,
        ),
        (json!({"points": [{}]}), "`points[0].x` is missing"),
        (
            json!({"points": [{"x": 1, "lable": ""}]}),
            "`points[0].lable` is unknown (did you mean `label`?)",
        ),
        (
            json!({"limt": 1}),
            "`limt` is unknown (did you mean `limit`?)",
        ),
        (json!({"confirm": true}), "`confirm` is unknown"),
        (json!({"wide": 1_u64 << 40}), "`wide`: invalid value"),
        (
            json!({"points": [{"x": 1_u64 << 40}]}),
            "`points[0].x`: invalid value",
        ),
    ];
    for (arguments, expected) in cases {
        let error = call("show", arguments).await.unwrap_err();
        assert_eq!(error.code(), "invalid_arguments");
        assert!(error.message().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn all_problems_are_reported_at_once() {
    let error = call("need", json!({"type": 1, "extra": 1}))
        .await
        .unwrap_err();
    for expected in ["`type` is not", "`value` is missing", "`extra` is unknown"] {
        assert!(error.message().contains(expected), "{error}");
    }
}

#[tokio::test]
async fn the_function_stays_callable() {
    assert_eq!(need("a".into(), json!(1)).await, "a 1");
}

#[grove_type]
#[serde(tag = "kind")]
enum Shape {
    Circle { radius: u8 },
    Label { text: String },
}

#[grove_tool(tier = "read")]
async fn draw(shape: Shape) -> Shape {
    shape
}

#[tokio::test]
async fn a_tagged_enum_is_judged_as_the_variant_that_it_names() {
    let client = client(server().tool::<draw>());
    let call = async |shape| client.call_json("draw", json!({"shape": shape})).await;
    let circle = call(json!({"kind": "Circle", "radius": "3"}))
        .await
        .unwrap();
    assert_eq!(circle.structured().unwrap()["radius"], 3);
    let cases = [
        (
            json!({"kind": "Label", "text": 3}),
            r#"`shape.text` is not of type "string""#,
        ),
        (
            json!({"kind": "Square"}),
            r#"`shape.kind` must be one of ["Circle","Label"]"#,
        ),
    ];
    for (shape, expected) in cases {
        assert_eq!(
            call(shape).await.unwrap_err().message(),
            format!("Invalid arguments: {expected}")
        );
    }
}
