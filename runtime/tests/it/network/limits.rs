//! Each limit, and its refusal.

use std::time::Duration;

use grove_mcp::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::site::{SHORT, Site, eventually, limits, soon, with_tokens};
use super::wire::{ADA, BOB, Response, call, initialize, text};

const MAX_MESSAGE_BYTES: usize = 16 << 20;

fn padded(tool: &str, bytes: usize) -> String {
    let message = call(tool).to_string();
    " ".repeat(bytes - message.len()) + &message
}

#[tokio::test]
async fn a_client_that_sends_its_whole_body_first_still_hears_the_refusal() {
    let site = Site::start(with_tokens).await;
    let (fits, over) = (
        padded("whoami", MAX_MESSAGE_BYTES),
        padded("whoami", MAX_MESSAGE_BYTES + 1),
    );
    assert_eq!(
        text(&site.fetch("POST /mcp", &[ADA], &fits).await.json().await),
        "ada"
    );
    for target in ["POST /mcp", "POST /messages"] {
        site.fetch(target, &[ADA], &over)
            .await
            .assert_refused(413, "16 MiB")
            .await;
        site.fetch(target, &[], &fits)
            .await
            .assert_refused(401, "token")
            .await;
    }
    let chunks = format!("{:x}\r\n{over}\r\n0\r\n\r\n", over.len());
    let chunked = site
        .fetch(
            "POST /mcp",
            &[ADA, ("transfer-encoding", "chunked")],
            &chunks,
        )
        .await;
    chunked.assert_refused(413, "16 MiB").await;
}

#[tokio::test]
async fn an_oversized_frame_is_refused_by_its_header() {
    let site = Site::start(|http| http).await;
    let mut socket = site.socket(&[]).await;
    let length = (MAX_MESSAGE_BYTES as u64 + 1).to_be_bytes();
    let header = [&[0x81, 0xff][..], &length, &[0; 4]].concat();
    socket.0.get_mut().write_all(&header).await.unwrap();
    assert_eq!(socket.close_code().await, 1009);
}

#[tokio::test]
async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
    let site = Site::limited(|_| {}).await;
    let large = padded("slow_read", MAX_MESSAGE_BYTES);
    let mut held = Vec::new();
    for _ in 0..16 {
        held.push(site.send("POST /mcp", &[], &large).await);
        site.gate.wait_for_call().await;
    }
    let large = padded("whoami", 4 << 20);
    site.fetch("POST /mcp", &[], &large)
        .await
        .assert_refused(503, "256 MiB")
        .await;
    assert_eq!(site.post(&[], call("whoami")).await.status, 200);
    drop(held);
    site.gate.open();
    site.comes_to_rest().await;
    assert_eq!(site.fetch("POST /mcp", &[], &large).await.status, 200);
}

#[tokio::test]
async fn deep_nesting_and_long_headers_are_refused() {
    let site = Site::start(|http| http).await;
    let nested = format!(r#"{{"a":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    let body = call("whoami").to_string().replace("{}", &nested);
    let reply = site.fetch("POST /mcp", &[], &body).await.json().await;
    assert_eq!(
        (&reply["id"], &reply["error"]["code"]),
        (&json!(1), &json!(-32602)),
        "{reply}"
    );

    let mut stream = TcpStream::connect(site.address).await.unwrap();
    let head = format!("{:x<1$}", "GET /mcp HTTP/1.1\r\ncookie: ", (64 << 10) - 1) + "x";
    stream.write_all(head.as_bytes()).await.unwrap();
    assert_eq!(Response::read(stream).await.status, 431);
}

#[tokio::test]
async fn connections_and_streams_are_limited() {
    let site = Site::limited(|limits| limits.connections = 2).await;
    let held = (
        site.post(&[], call("whoami")).await,
        site.post(&[], call("whoami")).await,
    );
    let mut refusal = site
        .fetch("POST /mcp", &[], &padded("whoami", 8 << 20))
        .await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, "1"));
    assert_eq!(
        refusal.line_after("The server is at its ").await,
        "limit of connections."
    );
    drop((held, refusal));
    site.comes_to_rest().await;

    let _held = (site.socket(&[]).await, site.socket(&[]).await);
    site.upgrade("/ws", &[])
        .await
        .assert_refused(503, "2 open streams")
        .await;
}

#[tokio::test]
async fn sessions_in_use_are_limited_for_each_caller_and_in_all() {
    let limits = limits(|limits| (limits.sessions, limits.sessions_per_caller) = (4, 3));
    let site = Site::start(|http| with_tokens(http).limits(limits)).await;
    let id = site.session(&[ADA]).await;
    let stream = site
        .fetch("GET /mcp", &[ADA, ("mcp-session-id", &id)], "")
        .await;
    let _held = (stream, site.sse(&[ADA]).await, site.socket(&[ADA]).await);
    let refused = async |caller, status, cause| {
        site.post(&[caller], initialize())
            .await
            .assert_refused(status, cause)
            .await;
        site.fetch("GET /sse", &[caller], "")
            .await
            .assert_refused(status, cause)
            .await;
        site.upgrade("/ws", &[caller])
            .await
            .assert_refused(status, cause)
            .await;
    };
    refused(ADA, 429, "3 sessions").await;
    let _held = site.socket(&[BOB]).await;
    refused(BOB, 503, "4 sessions").await;

    let ending = site
        .fetch("DELETE /mcp", &[ADA, ("mcp-session-id", &id)], "")
        .await;
    assert_eq!(ending.status, 204);
    eventually(async || site.post(&[ADA], initialize()).await.status == 200).await;
}

#[tokio::test]
async fn at_a_limit_the_longest_idle_session_gives_way() {
    let limits = limits(|limits| (limits.sessions, limits.sessions_per_caller) = (3, 2));
    let site = Site::start(|http| with_tokens(http).limits(limits)).await;
    let lives = async |caller, id: &str| {
        let headers = [caller, ("mcp-session-id", id)];
        site.post(&headers, call("whoami")).await.status == 200
    };
    let bobs = site.session(&[BOB]).await;
    let (used, forgotten) = (site.session(&[ADA]).await, site.session(&[ADA]).await);
    assert!(lives(ADA, &used).await);
    let newest = site.session(&[ADA]).await;
    assert!(!lives(ADA, &forgotten).await);
    assert!(lives(BOB, &bobs).await && lives(ADA, &used).await && lives(ADA, &newest).await);

    // With none of its own to give up, a caller is still not locked out by others' idle ones.
    let _held = [site.socket(&[BOB]).await, site.socket(&[BOB]).await];
    assert!(!lives(BOB, &bobs).await && !lives(ADA, &used).await);
    assert!(lives(ADA, &newest).await);
}

#[tokio::test]
async fn an_idle_session_ends() {
    let site = Site::limited(|limits| limits.session_idle = SHORT).await;
    let id = site.session(&[]).await;
    site.comes_to_rest().await;
    let late = site.post(&[("mcp-session-id", &id)], call("whoami")).await;
    late.assert_refused(404, "no such session").await;
}

#[tokio::test]
async fn a_request_that_stalls_is_dropped() {
    let site = Site::limited(|limits| limits.stall = SHORT).await;
    let half_sent = site
        .fetch("POST /mcp", &[("content-length", "100")], "{")
        .await;
    half_sent.assert_refused(408, "in time").await;

    let silent = TcpStream::connect(site.address).await.unwrap();
    let answered = site
        .send("POST /mcp", &[], &call("whoami").to_string())
        .await;
    for mut stream in [silent, answered] {
        soon(stream.read_to_end(&mut Vec::new())).await.unwrap();
    }
    site.comes_to_rest().await;
}

#[tokio::test]
async fn the_greatest_values_mean_no_limit() {
    let site = Site::limited(|limits| {
        (limits.connections, limits.sessions) = (usize::MAX, usize::MAX);
        [limits.session_idle, limits.stall, limits.keep_alive] = [Duration::MAX; 3];
    })
    .await;
    assert_eq!(
        text(&site.socket(&[]).await.ask(call("whoami")).await),
        "local"
    );
}
