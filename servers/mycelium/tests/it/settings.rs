//! Variables that change what mycelium sends or accepts.

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::site::{Site, eventually, refusal};

async fn answering(body: Value) -> MockServer {
    let mock = MockServer::start().await;
    let reply = ResponseTemplate::new(200).set_body_json(body);
    mock.register(Mock::given(any()).respond_with(reply)).await;
    mock
}

async fn first_request(mock: &MockServer) -> Request {
    eventually("a request arrives", async || {
        mock.received_requests().await?.into_iter().next()
    })
    .await
}

#[tokio::test]
async fn tenants_come_from_the_claim_that_is_named() {
    let userinfo = answering(json!({"sub": "robin", "tenants": ["elm"], "blog": "Robin"})).await;
    let (_site, client) = Site::start(&[
        ("HEARTWOOD_USERINFO_URL", &userinfo.uri()),
        ("HEARTWOOD_TENANTS_CLAIM", "blog"),
    ])
    .await;
    let robin = client.sign_in("robin").await.unwrap();
    let posts = async |tenant| {
        robin
            .call("lattice_posts_list", json!({"tenant": tenant}))
            .await
    };
    posts("robin").await.unwrap();
    assert_eq!(refusal(posts("elm").await), "tenant_forbidden");
}

#[tokio::test]
async fn heartwood_can_be_sent_json() {
    let token = answering(json!({})).await;
    let variables = [
        ("HEARTWOOD_TOKEN_URL", &*token.uri()),
        ("HEARTWOOD_TOKEN_JSON", "true"),
    ];
    let (_site, client) = Site::start(&variables).await;
    client.sign_in("robin").await.unwrap_err();
    let body: Value = first_request(&token).await.body_json().unwrap();
    assert_eq!(body["grant_type"], "authorization_code");
}

#[tokio::test]
async fn a_meadow_with_visibility_is_told_who_may_see_a_note() {
    let meadow = answering(json!({"post": {}})).await;
    let variables = [
        ("MEADOW_URL", &*meadow.uri()),
        ("MEADOW_HAS_VISIBILITY", "true"),
    ];
    let (_site, client) = Site::start(&variables).await;
    let robin = client.sign_in("robin").await.unwrap();
    let note = json!({"content": "Hush", "visibility": "private"});
    robin.call("meadow_post", note).await.unwrap();
    let body: Value = first_request(&meadow).await.body_json().unwrap();
    assert_eq!(body, json!({"body": "Hush", "visibility": "private"}));
}

#[tokio::test]
async fn events_carry_the_token_for_rings() {
    let rings = answering(json!({})).await;
    let variables = [("RINGS_URL", &*rings.uri()), ("RINGS_TOKEN", "open-sesame")];
    let (_site, client) = Site::start(&variables).await;
    let robin = client.sign_in("robin").await.unwrap();
    robin.call("mycelium_context", json!({})).await.unwrap();
    assert_eq!(
        first_request(&rings).await.headers["authorization"],
        "Bearer open-sesame"
    );
}

#[tokio::test]
async fn only_the_listed_pages_may_call() {
    let origins = "https://a.example, https://b.example";
    let (_site, client) = Site::start(&[("MYCELIUM_ALLOWED_ORIGINS", origins)]).await;
    for (origin, status) in [("https://b.example", 401), ("https://c.example", 403)] {
        let request = client
            .request(Method::POST, "/mcp")
            .header("origin", origin);
        assert_eq!(request.send().await.unwrap().status(), status, "{origin}");
    }
}
