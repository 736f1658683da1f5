//! What Streamable HTTP asks of a server, and a layer of the author's own.

use grove_mcp::axum::extract::Request;
use grove_mcp::axum::http::HeaderValue;
use grove_mcp::axum::middleware::{Next, from_fn};
use grove_mcp::{Http, Tier, ToolSpec, Value, json};
use tokio::time::sleep;

use super::site::{SHORT, Site, eventually, with_tokens};
use super::wire::{ADA, call, request, stateless, text};
use crate::line::built;

#[tokio::test]
async fn a_slash_at_the_end_of_the_path_changes_nothing() {
    let site = Site::start(with_tokens).await;
    let body = call("whoami").to_string();
    assert_eq!(
        text(&site.fetch("POST /mcp/", &[ADA], &body).await.json().await),
        "ada"
    );
    assert_eq!(site.fetch("POST /mcp/", &[], &body).await.status, 401);
}

#[tokio::test]
async fn before_2026_a_lost_connection_cancels_nothing() {
    let site = Site::limited(|_| {}).await;
    let id = site.session(&[]).await;
    let body = call("slow_read").to_string();
    for (earlier, headers) in [&[("mcp-session-id", id.as_str())][..], &[]]
        .into_iter()
        .enumerate()
    {
        let request = site.send("POST /mcp", headers, &body).await;
        site.gate.wait_for_call().await;
        drop(request);
        sleep(SHORT / 5).await;
        site.gate.open();
        eventually(async || site.gate.calls_passed() > earlier).await;
        site.gate.close();
    }
}

#[tokio::test]
async fn metadata_is_served_only_where_there_is_somewhere_to_sign_in() {
    let metadata = "GET /.well-known/oauth-protected-resource";
    let site = Site::start(with_tokens).await;
    assert_eq!(site.fetch(metadata, &[], "").await.status, 404);
    assert_eq!(
        site.post(&[], call("whoami"))
            .await
            .header("www-authenticate"),
        "Bearer"
    );

    let site = Site::start(|http| with_tokens(http).authorization_server("https://id.test")).await;
    assert_eq!(site.fetch(metadata, &[], "").await.status, 200);
    let refusal = site.post(&[], call("whoami")).await;
    assert!(
        refusal
            .header("www-authenticate")
            .contains("resource_metadata=")
    );
}

#[tokio::test]
async fn a_layer_sees_requests_and_responses_behind_the_host_check() {
    let sign_in = from_fn(async |mut request: Request, next: Next| {
        (request.headers_mut()).insert("authorization", HeaderValue::from_static(ADA.1));
        let mut response = next.run(request).await;
        (response.headers_mut()).insert("x-layer", HeaderValue::from_static("seen"));
        response
    });
    let site = Site::start(|http| with_tokens(http).layer(sign_in)).await;
    let response = site.post(&[], call("whoami")).await;
    assert_eq!(response.header("x-layer"), "seen");
    assert_eq!(text(&response.json().await), "ada");
    assert_eq!(
        site.post(&[("host", "other.test")], call("whoami"))
            .await
            .status,
        403
    );
}

fn mirrored(header: &str) -> ToolSpec {
    let region = json!({"type": "string", "x-mcp-header": header});
    ToolSpec::new("query", Tier::Read)
        .with_input_schema(json!({"type": "object", "properties": {"region": region}}))
}

#[tokio::test]
async fn a_header_that_mirrors_an_argument_has_to_agree_with_it() {
    let server = crate::server();
    let echo = |arguments: Value, _| async move {
        Ok(arguments["region"]
            .as_str()
            .map(str::to_owned)
            .unwrap_or_default())
    };
    for invalid in ["", "two words", "Région"] {
        assert!(
            server.registry().add(mirrored(invalid), echo).is_err(),
            "{invalid}"
        );
    }
    server.registry().add(mirrored("Region"), echo).unwrap();
    let http = Http::new(built(server));
    let site = Site::served_by(|_, listener, stopped| {
        http.serve_until(listener, async { drop(stopped.await) })
    })
    .await;

    let body = request(
        "tools/call",
        json!({"name": "query", "arguments": {"region": "north"}}),
    );
    let (headers, body) = stateless(body, "query");
    for (header, agrees) in [
        (Some("north"), true),
        (Some("=?base64?bm9ydGg=?="), true),
        (Some("south"), false),
        (None, false),
    ] {
        let headers = Vec::from_iter(
            headers
                .into_iter()
                .chain(header.map(|it| ("mcp-param-region", it))),
        );
        let reply = site.fetch("POST /mcp", &headers, &body).await.json().await;
        if agrees {
            assert_eq!(text(&reply), "north");
        } else {
            assert_eq!(reply["error"]["code"], -32020, "{reply}");
        }
    }
}
