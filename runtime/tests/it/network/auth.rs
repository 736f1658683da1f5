//! Tokens, challenges, scopes, and whose a session is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use grove_mcp::{Caller, Error, Result, TokenVerifier, async_trait, json};

use super::site::{Site, with_tokens};
use super::wire::{ADA, BOB, call, initialize, request, text};

#[tokio::test]
async fn every_transport_wants_a_valid_token() {
    let site = Site::start(with_tokens).await;
    for (credentials, is_invalid) in [
        (None, false),
        (Some("Basic ada"), false),
        (Some("Bearer eve"), true),
    ] {
        let headers = Vec::from_iter(credentials.map(|value| ("authorization", value)));
        for (response, _) in site.knock(&headers).await {
            let challenge = response.header("www-authenticate");
            assert_eq!(
                challenge.contains(r#"error="invalid_token""#),
                is_invalid,
                "{challenge}"
            );
            response.assert_refused(401, "token").await;
        }
    }
    for (response, status) in site.knock(&[("authorization", "bearer ada")]).await {
        assert_eq!(response.status, status);
    }
}

#[tokio::test]
async fn the_challenge_leads_to_the_metadata() {
    let site = Site::start(|http| {
        let http = with_tokens(http).authorization_server("https://login.test");
        http.public_url("https://mcp.test/").unwrap()
    })
    .await;
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert_eq!(
        site.post(&[], initialize())
            .await
            .header("www-authenticate"),
        format!(r#"Bearer scope="drafts:read", resource_metadata="https://mcp.test{path}""#)
    );
    assert_eq!(
        site.fetch(&format!("GET {path}"), &[], "")
            .await
            .json()
            .await,
        json!({
            "resource": "https://mcp.test/mcp",
            "resource_name": "test",
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["drafts:read"],
            "authorization_servers": ["https://login.test"],
        })
    );
}

#[tokio::test]
async fn scopes_filter_the_list_and_guard_the_call() {
    let site = Site::start(with_tokens).await;
    for (caller, is_listed) in [(ADA, true), (BOB, false)] {
        let list = site
            .post(&[caller], request("tools/list", json!({})))
            .await
            .json()
            .await;
        let tools = list["result"]["tools"].as_array().unwrap();
        assert_eq!(tools.iter().any(|tool| tool["name"] == "drafts"), is_listed);
    }
    assert_eq!(
        text(&site.post(&[ADA], call("drafts")).await.json().await),
        "a draft"
    );

    let refusal = site.post(&[BOB], call("drafts")).await;
    assert_eq!(refusal.status, 403);
    let challenge = refusal.header("www-authenticate");
    assert!(
        challenge.contains(r#"error="insufficient_scope", scope="drafts:read""#),
        "{challenge}"
    );
    let reply = site.socket(&[BOB]).await.ask(call("drafts")).await;
    assert!(text(&reply).contains("insufficient_scope"), "{reply}");
}

#[tokio::test]
async fn a_session_belongs_to_its_caller() {
    let site = Site::start(with_tokens).await;
    let id = site.session(&[ADA]).await;
    let (session, body) = (("mcp-session-id", id.as_str()), call("whoami").to_string());
    for (target, body) in [
        ("POST /mcp", body.as_str()),
        ("GET /mcp", ""),
        ("DELETE /mcp", ""),
    ] {
        let response = site.fetch(target, &[BOB, session], body).await;
        response.assert_refused(404, "no such session").await;
        assert_eq!(site.fetch(target, &[session], body).await.status, 401);
    }
    assert_eq!(
        text(
            &site
                .post(&[ADA, session], call("whoami"))
                .await
                .json()
                .await
        ),
        "ada"
    );

    let (mut stream, target) = site.sse(&[ADA]).await;
    assert_eq!(site.fetch(&target, &[BOB], &body).await.status, 404);
    assert_eq!(site.fetch(&target, &[ADA], &body).await.status, 202);
    assert_eq!(text(&stream.event().await), "ada");
}

struct Revocable(Arc<AtomicBool>);

#[async_trait]
impl TokenVerifier for Revocable {
    async fn verify(&self, token: &str) -> Result<Option<Caller>> {
        match token {
            "ada" => Ok(self.0.load(Ordering::Relaxed).then(|| Caller::new("ada"))),
            _ => Err(Error::new("down", "The store of tokens is down")),
        }
    }
}

#[tokio::test]
async fn a_revoked_token_closes_its_socket_and_an_outage_is_not_a_refusal() {
    let is_valid = Arc::new(AtomicBool::new(true));
    let site = Site::start(|http| http.authenticate(Revocable(Arc::clone(&is_valid)))).await;
    let mut socket = site.socket(&[ADA]).await;
    assert_eq!(text(&socket.ask(call("whoami")).await), "ada");
    is_valid.store(false, Ordering::Relaxed);
    socket.send(call("whoami")).await;
    assert_eq!(socket.close_code().await, 1008);

    let outage = site.post(&[BOB], initialize()).await;
    outage.assert_refused(503, "cannot be verified").await;
}
