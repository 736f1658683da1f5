//! A WebSocket's frames, and the memory and time that they may take.

use std::time::Duration;

use futures::SinkExt;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, pause, sleep};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::site::{Site, eventually};
use super::wire::{call, text};

const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// A short frame, masked with zeros.
fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    [
        &[first_byte, 0x80 | payload.len() as u8, 0, 0, 0, 0],
        payload,
    ]
    .concat()
}

#[tokio::test]
async fn a_message_may_come_in_parts_with_a_ping_between() {
    let site = Site::limited(|_| {}).await;
    let mut socket = site.socket(&[]).await;
    let message = call("whoami").to_string();
    let (start, end) = message.as_bytes().split_at(40);
    let frames = [frame(0x01, start), frame(0x89, b"hi"), frame(0x80, end)];
    for byte in frames.concat() {
        socket.0.get_mut().write_all(&[byte]).await.unwrap();
    }
    assert_eq!(socket.frame().await, Frame::Pong("hi".into()));
    assert_eq!(text(&socket.receive().await), "local");
}

#[tokio::test]
async fn a_malformed_frame_closes_its_socket() {
    let site = Site::limited(|_| {}).await;
    for (what, bytes, code) in [
        ("no mask", vec![0x81, 0], 1002),
        ("an extension", frame(0xc1, b"{}"), 1002),
        ("an unknown kind", frame(0x83, b""), 1002),
        ("a part of nothing", frame(0x80, b"{}"), 1002),
        (
            "two starts",
            [frame(0x01, b"{"), frame(0x81, b"}")].concat(),
            1002,
        ),
        ("a part of a ping", frame(0x09, b""), 1002),
        ("no UTF-8", frame(0x81, b"\xff"), 1007),
        ("a close", frame(0x88, b""), 1000),
    ] {
        let mut socket = site.socket(&[]).await;
        socket.0.get_mut().write_all(&bytes).await.unwrap();
        assert_eq!(socket.close_code().await, code, "{what}");
    }
}

#[tokio::test]
async fn messages_count_toward_the_budget_until_their_calls_end() {
    let site = Site::limited(|_| {}).await;
    let padded = |tool, bytes| " ".repeat(bytes) + &call(tool).to_string();
    let large = padded("slow_read", MAX_MESSAGE_BYTES - 200);
    // Masked with zeros, since masking is slow in a test build.
    let header = [
        &[0x81, 0xff][..],
        &(large.len() as u64).to_be_bytes(),
        &[0; 4],
    ]
    .concat();
    let (mut sockets, mut streams) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        let mut socket = site.socket(&[]).await;
        socket.0.get_mut().write_all(&header).await.unwrap();
        socket
            .0
            .get_mut()
            .write_all(large.as_bytes())
            .await
            .unwrap();
        site.gate.wait_for_call().await;
        sockets.push(socket);
    }
    for _ in 2..16 {
        let (stream, target) = site.sse(&[]).await;
        assert_eq!(site.fetch(&target, &[], &large).await.status, 202);
        streams.push(stream);
    }

    let one_more = padded("whoami", 2 << 20);
    assert_eq!(site.fetch("POST /mcp", &[], &one_more).await.status, 503);
    let mut refused = site.socket(&[]).await;
    assert_eq!(text(&refused.ask(call("whoami")).await), "local");
    refused.0.send(Frame::text(&one_more)).await.unwrap();
    assert_eq!(refused.close_code().await, 1013);

    drop(streams);
    site.gate.open();
    assert_eq!(text(&sockets[0].receive().await), "passed");
    eventually(async || site.fetch("POST /mcp", &[], &one_more).await.status == 200).await;
}

#[tokio::test]
async fn a_socket_that_reads_nothing_does_not_hold_up_the_stop() {
    let site = Site::limited(|_| {}).await;
    let mut socket = site.socket(&[]).await;
    // More replies than the kernel's buffers take.
    for id in 0..40 {
        let mut message = call("flood");
        message["id"] = id.into();
        socket.send(message).await;
    }
    // The clock moves on only when nothing else can, so this waits until the server is stuck.
    pause();
    sleep(Duration::from_secs(1)).await;
    let asked = Instant::now();
    site.stop().await.await.unwrap().unwrap();
    assert_eq!(asked.elapsed().as_secs(), 22);
}
