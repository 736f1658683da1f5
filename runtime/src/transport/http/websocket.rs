//! WebSocket, with the subprotocol `mcp`: one message to a frame.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message as Frame, WebSocket, WebSocketUpgrade, close_code};
use axum::http::{HeaderMap, Uri};
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::events::Closing;
use super::refusal::{Handled, Refusal};
use crate::protocol::{Connection, MAX_MESSAGE_BYTES, Outbox, Route, decode};
use crate::transport::STOP_GRACE;

/// The library's 128 KiB would be most of what an idle connection costs.
const READ_BUFFER_BYTES: usize = 4 << 10;

type Closure = (u16, &'static str);

pub(super) async fn open(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Handled {
    shared.authenticate(&headers, uri.path()).await?;
    let upgrade =
        upgrade.map_err(|rejection| Refusal::new(rejection.status(), rejection.body_text()))?;
    let held = (shared.stream_permit()?, shared.tasks.token());
    let upgrade = upgrade
        .protocols(["mcp"])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        .read_buffer_size(READ_BUFFER_BYTES);
    Ok(upgrade.on_upgrade(async move |socket| {
        converse(&shared, &headers, socket).await;
        drop(held);
    }))
}

async fn converse(shared: &Shared, headers: &HeaderMap, socket: WebSocket) {
    let (mut sink, frames) = socket.split();
    let connection = Connection::new(shared.server.clone());
    let outbox = Outbox::default();
    let broken = CancellationToken::new();

    let reading = async {
        let (closure, grace) = tokio::select! {
            closure = read(shared, headers, frames, &connection, &outbox) => (closure, Duration::ZERO),
            () = broken.cancelled() => ((close_code::AWAY, "Replies were not being read"), Duration::ZERO),
            () = shared.stopping.cancelled() => ((close_code::AWAY, "The server is stopping"), STOP_GRACE),
            never = connection.announce_changes(|| Some(outbox.clone())) => match never {},
        };
        connection.finish(grace).await;
        outbox.close();
        closure
    };
    let writing = async {
        let _ending = (Closing(outbox.clone()), broken.drop_guard_ref());
        write(shared, &mut sink, &outbox).await;
    };
    let ((code, reason), ()) = tokio::join!(reading, writing);
    let farewell = Frame::Close(Some(CloseFrame {
        code,
        reason: reason.into(),
    }));
    let _ = timeout(Duration::from_secs(1), sink.send(farewell)).await;
}

/// A live peer is never silent for long, since it answers pings.
async fn read(
    shared: &Shared,
    headers: &HeaderMap,
    mut frames: SplitStream<WebSocket>,
    connection: &Connection,
    outbox: &Outbox,
) -> Closure {
    loop {
        let bytes = match timeout(
            shared.limits.keep_alive + shared.limits.stall,
            frames.next(),
        )
        .await
        {
            Ok(Some(Ok(Frame::Ping(_) | Frame::Pong(_)))) => continue,
            Ok(Some(Ok(Frame::Close(_))) | None) => return (close_code::NORMAL, ""),
            Ok(Some(Ok(frame))) => frame.into_data(),
            Ok(Some(Err(_))) => {
                return (
                    close_code::SIZE,
                    "A frame was malformed, or over the limit of 16 MiB",
                );
            }
            Err(_) => return (close_code::AWAY, "Pings went unanswered"),
        };
        // A token can expire or be revoked while the socket is open.
        let Ok(caller) = shared.authenticate(headers, "/ws").await else {
            return (close_code::POLICY, "The token could not be verified");
        };
        let route = Route {
            caller: &caller,
            outbox,
            mirror: None,
        };
        connection.receive(decode(&bytes), route).await;
    }
}

async fn write(
    shared: &Shared,
    sink: &mut SplitSink<WebSocket, Frame>,
    outbox: &Outbox,
) -> Option<()> {
    let mut next_ping = Instant::now() + shared.limits.keep_alive;
    loop {
        let mut frames = match timeout_at(next_ping, outbox.take()).await {
            Ok(lines) => String::from_utf8_lossy(&lines?)
                .lines()
                .map(Frame::text)
                .collect(),
            Err(_) => Vec::new(),
        };
        if next_ping <= Instant::now() {
            next_ping = Instant::now() + shared.limits.keep_alive;
            frames.push(Frame::Ping(Default::default()));
        }
        let mut frames = futures::stream::iter(frames).map(Ok);
        timeout(shared.limits.stall, sink.send_all(&mut frames))
            .await
            .ok()?
            .ok()?;
    }
}
