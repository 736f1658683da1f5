//! WebSocket, with the subprotocol `mcp`: one message to a frame.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message as Frame, WebSocket, WebSocketUpgrade, close_code};
use axum::http::{HeaderMap, HeaderValue, Uri};
use futures::stream::{SplitSink, SplitStream};
use futures::{SinkExt, StreamExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::Shared;
use super::events::Closing;
use super::refusal::{Handled, Refusal};
use super::sessions::Session;
use crate::protocol::{Connection, MAX_MESSAGE_BYTES, Outbox, Route, decode};

/// The library's 128 KiB would be most of what an idle connection costs.
const READ_BUFFER_BYTES: usize = 4 << 10;

type Closure = (u16, &'static str);
type Sink = Mutex<SplitSink<WebSocket, Frame>>;

pub(super) async fn open(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Handled {
    let caller = shared.authenticate(&headers, uri.path()).await?;
    let upgrade =
        upgrade.map_err(|rejection| Refusal::new(rejection.status(), rejection.body_text()))?;
    let permit = shared.stream_permit()?;
    let outbox = Outbox::default();
    let connection = Arc::new(Connection::new(shared.server.clone()));
    let session = shared.open_session(&caller, connection, Some(outbox.clone()))?;
    // The session ends even if the upgrade fails.
    let held = (
        permit,
        shared.tasks.token(),
        session.ended.clone().drop_guard(),
    );
    let upgrade = upgrade
        .protocols(["mcp"])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        .read_buffer_size(READ_BUFFER_BYTES);
    let headers = detached(&headers);
    Ok(upgrade.on_upgrade(async move |socket| {
        converse(&shared, &headers, socket, &session, &outbox).await;
        drop(held);
    }))
}

/// A request's own values point into its read buffer, and would keep all of it alive.
fn detached(headers: &HeaderMap) -> HeaderMap {
    let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    (headers.iter())
        .filter_map(|(name, value)| Some((name.clone(), copy(value)?)))
        .collect()
}

/// The session closes the outbox when its last call has ended.
async fn converse(
    shared: &Shared,
    headers: &HeaderMap,
    socket: WebSocket,
    session: &Session,
    outbox: &Outbox,
) {
    let (sink, frames) = socket.split();
    let sink = Mutex::new(sink);
    let reading = async {
        let _ending = session.ended.drop_guard_ref();
        tokio::select! {
            biased;
            () = shared.stopping.cancelled() => (close_code::AWAY, "The server is stopping"),
            () = session.ended.cancelled() => (close_code::AWAY, "Replies were not being read"),
            closure = read(shared, headers, frames, &sink, &session.connection, outbox) => closure,
        }
    };
    let writing = async {
        let _ending = (Closing(outbox.clone()), session.ended.drop_guard_ref());
        write(shared, &sink, outbox).await;
    };
    let ((code, reason), ()) = tokio::join!(reading, writing);
    let farewell = Frame::Close(Some(CloseFrame {
        code,
        reason: reason.into(),
    }));
    let _ = timeout(Duration::from_secs(1), sink.into_inner().send(farewell)).await;
}

/// A live peer is never silent for long, since it answers pings.
async fn read(
    shared: &Shared,
    headers: &HeaderMap,
    mut frames: SplitStream<WebSocket>,
    sink: &Sink,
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
            Ok(Some(Ok(Frame::Ping(_)))) => {
                // The library has queued a pong, and would queue any number for a peer that reads none.
                let _ = sink.lock().await.flush().await;
                continue;
            }
            Ok(Some(Ok(Frame::Pong(_)))) => continue,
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
        // Boxed, so that an idle socket holds no room for it.
        Box::pin(connection.receive(decode(&bytes), route)).await;
    }
}

async fn write(shared: &Shared, sink: &Sink, outbox: &Outbox) -> Option<()> {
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
        let sending = async { sink.lock().await.send_all(&mut frames).await };
        timeout(shared.limits.stall, sending).await.ok()?.ok()?;
    }
}
