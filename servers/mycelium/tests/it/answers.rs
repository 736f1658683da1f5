//! What a client is given of a service's answer, and which answers count as a success.

use serde_json::{Value, json};
use wiremock::matchers::{any, method};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::site::{Site, answering, refusal, sign_in_with};

const WRITE_SCOPES: &str = "tenants:write bloom:write amber:write meadow:write scout:write";

/// Each write that reaches a service, but for `amber_presign`, which needs the scope to read.
fn writes() -> [(&'static str, Value); 11] {
    let update = json!({"tenant": "robin", "slug": "a", "updates": {"content": "a"}});
    [
        (
            "lattice_post_create",
            json!({"tenant": "robin", "title": "a", "content": "a"}),
        ),
        ("lattice_post_update", update),
        (
            "lattice_post_delete",
            json!({"tenant": "robin", "slug": "a"}),
        ),
        ("bloom_session_start", json!({"project": "a"})),
        ("bloom_task_submit", json!({"sessionId": "a", "task": "a"})),
        ("bloom_session_stop", json!({"sessionId": "a"})),
        ("amber_upload", json!({"path": "a", "content": "a"})),
        ("amber_delete", json!({"path": "a"})),
        ("meadow_post", json!({"content": "a"})),
        ("scout_search", json!({"query": "a"})),
        ("scout_track", json!({"url": "https://shop.example/a"})),
    ]
}

/// It passes for the answer of any service.
fn record() -> Value {
    let inner = json!({"id": "a", "status": "completed", "r2_key": "a", "log": "private"});
    json!({
        "id": "a", "slug": "a", "key": "a", "userId": "robin", "status": "running", "log": "private",
        "title": "Stored title", "terminalUrl": "https://bloom.example/terminal",
        "post": inner, "data": inner, "files": [inner],
    })
}

async fn in_front_of(services: &MockServer) -> (Site, mycelium_sandbox::Client) {
    let url = services.uri();
    let names = [
        "LATTICE_URL",
        "BLOOM_URL",
        "AMBER_URL",
        "MEADOW_URL",
        "SCOUT_URL",
    ];
    Site::start(&names.map(|name| (name, &*url))).await
}

#[tokio::test]
async fn a_write_returns_no_more_than_its_scope_allows() {
    let services = answering(record()).await;
    let (_site, client) = in_front_of(&services).await;
    let wide = client.sign_in("robin").await.unwrap();
    let narrow = sign_in_with(&client, WRITE_SCOPES).await;
    let mut passed_on = 0;
    for (tool, arguments) in writes() {
        let whole = wide.call(tool, arguments.clone()).await.unwrap();
        passed_on += usize::from(whole.to_string().contains("private"));
        let result = narrow.call(tool, arguments).await.unwrap().to_string();
        let is_its_own = tool == "bloom_session_start" || tool == "lattice_post_create";
        let has_stored = result.contains("Stored title") || result.contains("/terminal");
        assert!(
            !result.contains("private") && has_stored == is_its_own,
            "{tool}: {result}"
        );
    }
    assert_eq!(passed_on, 8);
}

#[tokio::test]
async fn a_write_that_a_service_has_not_accepted_is_no_success() {
    let mut declined = record();
    declined["success"] = false.into();
    let ok = || ResponseTemplate::new(200);
    for (answer, code) in [
        (ok().set_body_json(declined), "upstream_refused"),
        (
            ok().set_body_raw("<!doctype html>Sign in", "text/html"),
            "upstream_malformed",
        ),
    ] {
        let services = MockServer::start().await;
        let reads = Mock::given(method("GET")).respond_with(ok().set_body_json(record()));
        services.register(reads).await;
        services
            .register(Mock::given(any()).respond_with(answer))
            .await;
        let (_site, client) = in_front_of(&services).await;
        let robin = client.sign_in("robin").await.unwrap();
        for (tool, arguments) in writes() {
            assert_eq!(refusal(robin.call(tool, arguments).await), code, "{tool}");
        }
    }
}

#[tokio::test]
async fn a_link_takes_both_of_ambers_scopes() {
    let services = answering(json!({"url": "https://amber.example/a"})).await;
    let (_site, client) = in_front_of(&services).await;
    for (scopes, is_made) in [
        ("amber:read", false),
        ("amber:write", false),
        ("amber:read amber:write", true),
    ] {
        let robin = sign_in_with(&client, scopes).await;
        let link = robin.call("amber_presign", json!({"path": "a"})).await;
        assert_eq!(link.is_ok(), is_made, "{scopes}");
    }
    assert_eq!(services.received_requests().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_bloom_session_with_no_known_owner_is_nobodys() {
    let bloom = answering(json!({"id": "a", "status": "running", "lines": []})).await;
    let (_site, client) = in_front_of(&bloom).await;
    let robin = client.sign_in("robin").await.unwrap();
    for (tool, arguments) in [
        ("bloom_session_status", json!({"sessionId": "a"})),
        ("bloom_logs", json!({"sessionId": "a"})),
        ("bloom_session_stop", json!({"sessionId": "a"})),
        (
            "bloom_task_submit",
            json!({"sessionId": "a", "task": "Dig"}),
        ),
    ] {
        assert_eq!(
            refusal(robin.call(tool, arguments).await),
            "not_found",
            "{tool}"
        );
    }
    let requests = bloom.received_requests().await.unwrap();
    assert!(
        requests
            .iter()
            .all(|it| it.method == "GET" && it.url.path() == "/api/sessions/a")
    );
}

#[tokio::test]
async fn a_start_that_bloom_answers_with_anothers_session_does_not_give_it_away() {
    for session in [json!({"id": "a"}), json!({"id": "a", "userId": "robin"})] {
        let bloom = answering(session.clone()).await;
        let (_site, client) = in_front_of(&bloom).await;
        let start = async |user| {
            let session = client.sign_in(user).await.unwrap();
            session
                .call("bloom_session_start", json!({"project": "oak"}))
                .await
        };
        if session["userId"].is_null() {
            start("robin").await.unwrap();
        }
        assert_eq!(refusal(start("wren").await), "conflict");
        start("robin").await.unwrap();
    }
}
