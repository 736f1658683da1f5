//! Open streams, when their token stops being good.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use grove_mcp::{Caller, Error, Result, TokenVerifier, async_trait, json};

use super::site::{Site, limits};
use super::wire::{ADA, Response, call, request, text};

/// While this is granted, the next check fails.
const FAIL_ONCE: &str = "outage";

#[derive(Clone, Default)]
struct Tokens(Arc<Mutex<HashMap<&'static str, Caller>>>);

impl Tokens {
    fn grant(&self, token: &'static str, scopes: &[&str]) {
        let caller = Caller::new("ada").with_scopes(scopes.iter().copied());
        self.0.lock().unwrap().insert(token, caller);
    }

    fn revoke(&self, token: &str) {
        self.0.lock().unwrap().remove(token);
    }
}

#[async_trait]
impl TokenVerifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Option<Caller>> {
        let mut tokens = self.0.lock().unwrap();
        match tokens.remove(FAIL_ONCE) {
            Some(_) => Err(Error::new("down", "The store of tokens is down")),
            None => Ok(tokens.get(token).cloned()),
        }
    }
}

async fn site(keep_alive: Option<Duration>) -> (Site, Tokens) {
    let tokens = Tokens::default();
    tokens.grant("ada", &["drafts:read"]);
    let limits = limits(|limits| limits.keep_alive = keep_alive.unwrap_or(limits.keep_alive));
    let site = Site::start(|http| http.authenticate(tokens.clone()).limits(limits)).await;
    (site, tokens)
}

async fn subscription(site: &Site) -> Response {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"notifications": {"toolsListChanged": true}, "_meta": meta});
    let method = "subscriptions/listen";
    let headers = [
        ADA,
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", method),
    ];
    let mut stream = site.post(&headers, request(method, params)).await;
    stream.event().await;
    stream
}

#[tokio::test]
async fn every_kind_of_stream_ends_and_gets_no_further_notice() {
    let losses: [(fn(&Tokens), _); _] = [
        (|tokens| tokens.revoke("ada"), None),
        (|tokens| tokens.grant("ada", &[]), None),
        (
            |tokens| tokens.revoke("ada"),
            Some(Duration::from_millis(100)),
        ),
    ];
    for (lose, keep_alive) in losses {
        let (site, tokens) = site(keep_alive).await;
        let id = site.session(&[ADA]).await;
        let mut streams = [
            site.fetch("GET /mcp", &[ADA, ("mcp-session-id", &id)], "")
                .await,
            site.sse(&[ADA]).await.0,
            subscription(&site).await,
        ];
        let mut socket = site.socket(&[ADA]).await;
        site.changes.tools();
        for stream in &mut streams {
            assert_eq!(
                stream.event().await["method"],
                "notifications/tools/list_changed"
            );
        }
        socket.receive().await;

        lose(&tokens);
        if keep_alive.is_none() {
            site.changes.tools();
        }
        for stream in streams {
            assert!(!stream.rest().await.contains("data:"));
        }
        assert_eq!(socket.close_code().await, 1008);
    }
}

#[tokio::test]
async fn an_old_clients_stream_goes_on_with_its_refreshed_token() {
    let (site, tokens) = site(None).await;
    let (mut stream, target) = site.sse(&[ADA]).await;
    tokens.revoke("ada");
    tokens.grant("renewed", &["drafts:read"]);
    let renewed = [("authorization", "Bearer renewed")];
    site.fetch(&target, &renewed, &call("whoami").to_string())
        .await;
    assert_eq!(text(&stream.event().await), "ada");
}

#[tokio::test]
async fn a_write_that_was_let_in_gets_its_reply_before_the_stream_ends() {
    let (site, tokens) = site(None).await;
    let ((mut stream, target), mut socket) = (site.sse(&[ADA]).await, site.socket(&[ADA]).await);
    site.fetch(&target, &[ADA], &call("slow_write").to_string())
        .await;
    socket.send(call("slow_write")).await;
    site.gate.wait_for_call().await;
    site.gate.wait_for_call().await;

    tokens.revoke("ada");
    site.changes.tools();
    // A keep-alive takes the place of the notice.
    stream.line_after(":").await;
    site.gate.open();
    assert_eq!(text(&stream.event().await), "passed");
    assert_eq!(text(&socket.receive().await), "passed");
    assert!(!stream.rest().await.contains("data:"));
    assert_eq!(socket.close_code().await, 1008);
}

#[tokio::test]
async fn a_notice_waits_out_a_failure_of_the_verifier() {
    let (site, tokens) = site(None).await;
    let mut socket = site.socket(&[ADA]).await;
    tokens.grant(FAIL_ONCE, &[]);
    site.changes.tools();
    assert_eq!(
        socket.receive().await["method"],
        "notifications/tools/list_changed"
    );
}
