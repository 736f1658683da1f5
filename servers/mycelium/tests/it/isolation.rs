//! Nobody reaches what is another's. The first two tests are generated from the list of tools.

use std::process::Command;

use serde_json::{Value, json};

use crate::site::{Site, consent, refusal};

/// Every tool, as `mycelium tools` gives it with no settings at all.
fn tools() -> Vec<Value> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mycelium"));
    let output = command
        .args(["tools", "--json"])
        .env_clear()
        .output()
        .unwrap();
    let listing: Value = serde_json::from_slice(&output.stdout).unwrap();
    let tools = listing["tools"].as_array().unwrap().clone();
    assert_eq!(tools.len(), 31);
    tools
}

/// A value for each parameter that the schema has, with this wherever a tenant is meant.
fn example(name: &str, schema: &Value, tenant: &str) -> Value {
    match schema["type"].as_str() {
        _ if name.to_lowercase().ends_with("tenant") => tenant.into(),
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            let properties = schema["properties"].as_object().unwrap().iter();
            properties
                .map(|(name, it)| (name, example(name, it, tenant)))
                .collect()
        }
        Some("integer" | "number") => 1.into(),
        Some("boolean") => true.into(),
        _ => "a".into(),
    }
}

#[tokio::test]
async fn each_tool_is_refused_without_its_scope_before_any_request() {
    let (site, client) = Site::start(&[]).await;
    for tool in tools() {
        let (name, scopes) = (
            tool["name"].as_str().unwrap(),
            tool["scopes"].as_array().unwrap(),
        );
        let mut page = consent(&client, &[]).await;
        page.scopes.retain(|scope| *scope != scopes[0]);
        let robin = client
            .exchange(&client.finish(&page, "robin").await.unwrap())
            .await
            .unwrap();
        let arguments = example("", &tool["inputSchema"], "robin");
        assert_eq!(refusal(robin.call(name, arguments).await), "403", "{name}");
    }
    assert_eq!(site.grove.world().requests, 0);
}

#[tokio::test]
async fn each_tool_refuses_anothers_tenant_before_any_request() {
    let (site, client) = Site::start(&[]).await;
    site.grove
        .world()
        .tenants
        .insert("nobody".into(), Vec::new());
    let mut tried = 0;
    for user in ["robin", "nobody"] {
        let session = client.sign_in(user).await.unwrap();
        for tool in tools() {
            let (name, arguments) = (
                tool["name"].as_str().unwrap(),
                example("", &tool["inputSchema"], "wren"),
            );
            if arguments.to_string().contains("wren") {
                assert_eq!(
                    refusal(session.call(name, arguments).await),
                    "tenant_forbidden",
                    "{name}"
                );
                tried += 1;
            }
        }
    }
    assert_eq!((tried, site.grove.world().requests), (2 * 11, 0));
}

#[tokio::test]
async fn history_cache_and_sessions_are_each_users_own() {
    let (site, client) = Site::start(&[]).await;
    let (robin, wren) = (
        client.sign_in("robin").await.unwrap(),
        client.sign_in("wren").await.unwrap(),
    );
    robin
        .call("scout_track", json!({"url": "https://shop.example/spade"}))
        .await
        .unwrap();
    let started = robin
        .call("bloom_session_start", json!({"project": "oak"}))
        .await
        .unwrap();
    assert_ne!(
        robin.call("scout_alerts", json!({})).await.unwrap()["alerts"],
        json!([])
    );

    assert_eq!(
        wren.call("mycelium_history", json!({})).await.unwrap()["history"],
        json!([])
    );
    // As many writes as robin has made, so that only the user tells their cached answers apart.
    for _ in 0..2 {
        wren.call("mycelium_set_tenant", json!({"tenant": "wren"}))
            .await
            .unwrap();
    }
    assert_eq!(
        wren.call("scout_alerts", json!({})).await.unwrap()["alerts"],
        json!([])
    );
    assert_eq!(
        refusal(wren.call("bloom_session_status", json!({})).await),
        "not_found"
    );

    let (before, session) = (
        site.grove.world().requests,
        json!({"sessionId": started["id"]}),
    );
    for tool in ["bloom_session_status", "bloom_logs", "bloom_session_stop"] {
        assert_eq!(refusal(wren.call(tool, session.clone()).await), "not_found");
    }
    let task = json!({"sessionId": started["id"], "task": "Dig"});
    assert_eq!(
        refusal(wren.call("bloom_task_submit", task).await),
        "not_found"
    );
    assert_eq!(site.grove.world().requests, before);
}
