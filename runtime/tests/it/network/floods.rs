//! Clients that send without reading, or make more calls than they may.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::SinkExt;
use grove_mcp::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message as Frame;

use super::site::Site;
use super::wire::{Response, call, request, text};

/// A loaded machine can only make a client seem held up sooner, which passes too.
const HELD_UP: Duration = Duration::from_secs(1);
/// Sends of a mebibyte, far more than the server's backlog and the kernel's buffers hold.
const MOST_SENDS: usize = 96;
/// The limit on one client's requests in flight.
const SLOTS: usize = 1024;

/// How many sends went through before one was held up.
async fn sends_until_held_up(mut send: impl AsyncFnMut(usize)) -> usize {
    for sent in 0..MOST_SENDS {
        if timeout(HELD_UP, send(sent)).await.is_err() {
            return sent;
        }
    }
    panic!("the server took in the whole flood");
}

fn numbered(id: usize, tool: &str) -> Value {
    let mut message = call(tool);
    message["id"] = id.into();
    message
}

/// A mebibyte, whose reply is as large: it repeats the id.
fn large_request(number: usize) -> Value {
    let mut message = request("absent", json!({}));
    message["id"] = format!("{number}:{}", "x".repeat(1 << 20)).into();
    message
}

#[track_caller]
fn assert_answers(reply: &Value, number: usize) {
    assert_eq!(reply["error"]["code"], -32601);
    assert!(reply["id"] == large_request(number)["id"]);
}

#[tokio::test]
async fn requests_in_a_pipeline_wait_for_their_responses_to_be_read() {
    let site = Site::limited(|_| {}).await;
    let mut stream = site
        .send("POST /mcp", &[], &large_request(0).to_string())
        .await;
    sends_until_held_up(async |sent| {
        let next = site.request_text("POST /mcp", &[], &large_request(1 + sent).to_string());
        stream.write_all(next.as_bytes()).await.unwrap();
    })
    .await;
    assert_answers(&Response::read(stream).await.json().await, 0);
}

#[tokio::test]
async fn messages_for_an_unread_event_stream_wait_and_none_is_lost() {
    let site = Site::limited(|_| {}).await;
    let (mut events, target) = site.sse(&[]).await;
    let accepted = sends_until_held_up(async |sent| {
        let message = large_request(sent).to_string();
        assert_eq!(site.fetch(&target, &[], &message).await.status, 202);
    })
    .await;
    for number in 0..accepted {
        assert_answers(&events.event().await, number);
    }
}

#[tokio::test]
async fn an_unread_socket_holds_up_its_sender_and_nothing_is_lost() {
    let site = Site::limited(|_| {}).await;
    let mut socket = site.socket(&[]).await;
    let sent = sends_until_held_up(async |sent| socket.send(large_request(sent)).await).await;
    for number in 0..sent {
        assert_answers(&socket.receive().await, number);
    }
}

#[tokio::test]
async fn pings_wait_for_their_pongs_to_be_read() {
    let site = Site::limited(|_| {}).await;
    let mut socket = site.socket(&[]).await;
    // The head of a frame of 125 bytes, masked with zeros.
    let ping = [&[0x89, 0x80 | 125, 0, 0, 0, 0][..], &[0; 125]].concat();
    let pings = ping.repeat((1 << 20) / ping.len());
    sends_until_held_up(async |_| socket.0.get_mut().write_all(&pings).await.unwrap()).await;
    assert!(matches!(socket.frame().await, Frame::Pong(_)));
}

#[tokio::test]
async fn a_socket_is_refused_calls_past_its_limit_and_others_are_served() {
    let site = Site::limited(|_| {}).await;
    let mut socket = site.socket(&[]).await;
    for id in 0..=SLOTS {
        let message = numbered(id, "slow_read").to_string();
        socket.0.feed(Frame::text(message)).await.unwrap();
    }
    socket.0.flush().await.unwrap();
    assert_busy(&socket.receive().await);
    assert_eq!(
        text(&site.socket(&[]).await.ask(call("whoami")).await),
        "local"
    );

    site.gate.open();
    let mut answered = BTreeSet::new();
    for _ in 0..SLOTS {
        let reply = socket.receive().await;
        assert_eq!(text(&reply), "passed");
        answered.insert(reply["id"].as_u64());
    }
    assert_eq!(answered.len(), SLOTS);
}

#[tokio::test]
async fn an_event_stream_is_refused_calls_past_its_limit() {
    let site = Site::limited(|_| {}).await;
    let (mut events, target) = site.sse(&[]).await;
    for id in 0..=SLOTS {
        let message = numbered(id, "slow_read").to_string();
        assert_eq!(site.fetch(&target, &[], &message).await.status, 202);
    }
    assert_busy(&events.event().await);
}

#[tokio::test]
async fn writes_that_outlive_their_connections_are_limited_too() {
    let site = Site::limited(|limits| (limits.connections, limits.sessions) = (4, 0)).await;
    let message = call("slow_write").to_string();
    for _ in 0..MOST_SENDS {
        let stream = site.send("POST /mcp", &[], &message).await;
        tokio::select! {
            () = site.gate.wait_for_call() => {}
            refusal = Response::read(stream) => {
                return refusal.assert_refused(503, "16 requests in flight").await;
            }
        }
    }
    panic!("the server took in the whole flood");
}

#[track_caller]
fn assert_busy(reply: &Value) {
    assert_eq!(reply["id"], SLOTS);
    assert!(text(reply).contains(r#""code":"busy""#), "{reply}");
}
