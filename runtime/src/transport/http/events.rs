//! An outbox as a stream of server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderName;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::credential::Credential;
use crate::protocol::Outbox;

pub(super) const MEDIA_TYPE: &str = "text/event-stream";
/// A comment, which clients ignore. Sending it is how a peer that has gone is found out.
const KEEP_ALIVE: &[u8] = b":\n\n";

/// When a stream ends once its token is revoked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    WithToken,
    /// It carries replies, so its session closes it after the last.
    WithSession,
}

/// Sends `opening`, then each message until the outbox closes or the token is revoked. `held` is
/// dropped when the stream ends or the client leaves, and before the outbox is closed for it.
pub(super) fn respond(
    opening: Vec<u8>,
    outbox: Outbox,
    (credential, ending): (Credential, Ending),
    keep_alive: Duration,
    held: impl Send + 'static,
) -> Response {
    let state = (held, Closing(outbox), credential);
    let rest = stream::unfold(state, move |state| async move {
        let (Closing(outbox), credential) = (&state.1, state.2.clone());
        let lines = timeout(keep_alive, outbox.take()).await;
        let lines = credential.screen(lines.unwrap_or(Some(Vec::new()))?).await;
        if credential.is_revoked() && ending == Ending::WithToken {
            return None;
        }
        let chunk = if lines.is_empty() {
            KEEP_ALIVE.to_vec()
        } else {
            messages(&lines)
        };
        Some((chunk, state))
    });
    let opening = if opening.is_empty() {
        KEEP_ALIVE.to_vec()
    } else {
        opening
    };
    let chunks = stream::iter([opening]).chain(rest).map(Ok::<_, Infallible>);
    let headers = [
        (CONTENT_TYPE, MEDIA_TYPE),
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}

pub(super) fn messages(lines: &[u8]) -> Vec<u8> {
    let lines = lines.split_inclusive(|byte| *byte == b'\n');
    Vec::from_iter(lines.flat_map(|line| [b"event: message\ndata: ", line, b"\n"])).concat()
}

/// Lets go whoever is waiting for room in an outbox that nobody will read again.
pub(super) struct Closing(pub(super) Outbox);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.close();
    }
}
