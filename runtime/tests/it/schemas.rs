//! What clients are told of a tool.

use std::collections::BTreeMap;

use grove_mcp::Value;
use grove_mcp::prelude::*;

use crate::{client, server};

#[grove_type]
#[serde(rename_all = "snake_case")]
enum Order {
    /// Latest first.
    Newest,
    /// Earliest first.
    Oldest,
}

#[grove_type]
struct Range {
    /// The first line.
    from: u32,
    to: Option<u32>,
}

#[grove_type]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Target {
    File { path: String },
    Everything,
}

#[grove_type]
struct Tree {
    label: String,
    children: Vec<Tree>,
}

#[grove_type]
struct Found {
    /// How many matched.
    count: usize,
    next: Option<String>,
    range: Option<Range>,
}

/// Search the notes.
///
/// Case is ignored.
#[grove_tool(
    tier = "read",
    title = "Search",
    rename_all = "camelCase",
    closed_world
)]
async fn search(
    /// What to look for.
    #[arg(min = 1)]
    search_text: String,
    /// The most to return.
    #[arg(default = 10, min = 1, max = 100)]
    limit: u32,
    _order: Option<Order>,
    _range: Option<Range>,
    #[arg(default, rename = "in")] _targets: Vec<Target>,
    _pair: Option<(String, f64)>,
    _labels: Option<BTreeMap<String, bool>>,
) -> Found {
    Found {
        count: limit as usize,
        next: Some(search_text),
        range: None,
    }
}

/// Replace the outline.
#[grove_tool(tier = "write", name = "set-outline", destructive, idempotent)]
async fn set_outline(outline: Tree, _note: Value) -> Vec<Tree> {
    vec![outline]
}

async fn tools() -> Vec<Value> {
    client(server().tool::<search>().tool::<set_outline>())
        .tools()
        .await
}

#[tokio::test]
async fn tools_are_listed_as_committed() {
    insta::assert_snapshot!(format!("{:#}", Value::from(tools().await)));
}

#[tokio::test]
async fn schemas_keep_to_the_portable_profile() {
    fn check(schema: &Value) {
        let object = schema
            .as_object()
            .unwrap_or_else(|| panic!("boolean schema {schema}"));
        for banned in ["$schema", "format", "const", "oneOf"] {
            assert!(!object.contains_key(banned), "{banned} in {schema}");
        }
        let typed =
            schema["type"].is_string() || schema["anyOf"].is_array() || schema["$ref"].is_string();
        assert!(typed, "no single type in {schema}");
        let maps = ["properties", "$defs"]
            .into_iter()
            .filter_map(|key| schema[key].as_object());
        let children = maps.flat_map(|map| map.values()).chain(schema.get("items"));
        children
            .chain(schema["anyOf"].as_array().into_iter().flatten())
            .for_each(check);
    }

    for tool in tools().await {
        for schema in [&tool["inputSchema"], &tool["outputSchema"]] {
            assert!(
                schema["type"] == "object" && schema["properties"].is_object(),
                "{schema}"
            );
            check(schema);
        }
    }
}

#[tokio::test]
async fn results_fit_their_output_schemas() {
    let client = client(server().tool::<search>().tool::<set_outline>());
    let leaf = grove_mcp::json!({"label": "leaf", "children": []});
    let calls = [
        grove_mcp::json!({"searchText": "x"}),
        grove_mcp::json!({"outline": {"label": "root", "children": [leaf]}, "note": 1, "confirm": true}),
    ];
    for (tool, arguments) in tools().await.iter().zip(calls) {
        let output = client
            .call_json(tool["name"].as_str().unwrap(), arguments)
            .await
            .unwrap();
        jsonschema::validate(&tool["outputSchema"], output.structured().unwrap()).unwrap();
    }
}
