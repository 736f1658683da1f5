//! What a client sees on each revision, through `TestClient`.
#![cfg(test)]

use grove_mcp::prelude::*;
use grove_mcp::{LogLevel, TestClient, Tier, ToolSpec, Value, json};

use crate::line::built;
use crate::{client, server};

#[grove_tool(tier = "read")]
async fn survey(context: &Context) -> Vec<u8> {
    context.progress(1.0, Some(2.0), "");
    context.log(LogLevel::Debug, "counting");
    context.add_result_meta("example.test/rows", 2);
    vec![4, 2]
}

#[tokio::test]
async fn progress_logs_and_results_arrive_on_every_revision() {
    for revision in TestClient::revisions() {
        let client = client(server().tool::<survey>()).on(revision);
        assert_eq!(client.call(survey {}).await.unwrap(), [4, 2], "{revision}");
        assert_eq!(client.progress()[0]["total"], 2.0, "{revision}");
        assert_eq!(client.logs()[0]["data"], "counting", "{revision}");
        let output = client.call_json("survey", json!({})).await.unwrap();
        assert_eq!(
            output.meta("example.test/rows"),
            Some(&json!(2)),
            "{revision}"
        );
    }
}

#[tokio::test]
async fn a_revision_gets_only_the_fields_that_it_has() {
    let server = server().tool::<survey>();
    let spec = ToolSpec::new("map", Tier::Read).with_icon("https://example.test/map.png");
    (server.registry().add(
        spec.with_meta("example.test/scale", 2),
        |_: Value, _| async { Ok(()) },
    ))
    .unwrap();
    let client = client(server);
    for revision in TestClient::revisions() {
        let tools = client.on(revision).tools().await;
        assert_eq!(tools[1]["icons"][0]["src"], "https://example.test/map.png");
        assert_eq!(tools[1]["_meta"]["example.test/scale"], 2);
        let result = client
            .on(revision)
            .request("tools/call", json!({"name": "survey"}))
            .await
            .unwrap();
        assert_eq!(
            result.get("resultType").is_some(),
            revision == "2026-07-28",
            "{result}"
        );
    }
}

#[tokio::test]
async fn a_level_that_is_set_in_the_same_read_holds_for_the_call_after_it() {
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "0"}});
    for (level, is_logged) in [("debug", true), ("error", false)] {
        let requests = [
            ("initialize", hello.clone()),
            ("logging/setLevel", json!({"level": level})),
            ("tools/call", json!({"name": "survey"})),
        ];
        let lines = requests.map(|(method, params)| {
            json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
                + "\n"
        });
        let (input, mut output) = (lines.concat(), Vec::new());
        let server = built(server().tool::<survey>());
        server
            .serve_streams(input.as_bytes(), &mut output)
            .await
            .unwrap();
        let text = String::from_utf8(output).unwrap();
        assert_eq!(text.contains("counting"), is_logged, "{text}");
    }
}

#[tokio::test]
async fn a_member_that_only_another_method_has_is_ignored() {
    for revision in ["2025-11-25", "2026-07-28"] {
        let client = client(server().tool::<survey>()).on(revision);
        let listed = client.request(
            "tools/list",
            json!({"name": 5, "uri": [], "requestState": 1}),
        );
        listed.await.unwrap();
        client
            .request("tools/call", json!({"name": "survey", "cursor": 1}))
            .await
            .unwrap();
        assert!(
            client
                .request("tools/list", json!({"cursor": 1}))
                .await
                .is_err()
        );
    }
}
