//! Reads a request's body within limits of size, time and the memory of all requests together.

use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use super::Shared;
use super::refusal::{Handled, Refusal, header};
use crate::protocol::MAX_MESSAGE_BYTES;

pub(super) const BUDGET_BYTES: usize = 256 << 20;
/// A body this small is outside the budget, so that large ones cannot shut out ordinary calls.
const FREE_BYTES: usize = 64 << 10;

/// A body, which counts against the budget until it is dropped.
pub(super) struct Received<'a> {
    pub(super) bytes: Vec<u8>,
    shares: Vec<SemaphorePermit<'a>>,
}

impl Shared {
    pub(super) async fn read_body(&self, headers: &HeaderMap, body: Body) -> Handled<Received<'_>> {
        // A page can send other types across sites without asking first.
        let media_type = header(headers, CONTENT_TYPE).and_then(|value| value.split(';').next());
        if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Type must be application/json",
            ));
        }
        if body.size_hint().lower() > MAX_MESSAGE_BYTES as u64 {
            return Err(too_large());
        }
        let too_slow = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "The body did not arrive in time",
            )
        };
        timeout(self.limits.stall, self.collect(body))
            .await
            .map_err(too_slow)?
    }

    async fn collect(&self, body: Body) -> Handled<Received<'_>> {
        let mut received = Received {
            bytes: Vec::new(),
            shares: Vec::new(),
        };
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body was cut short"))?;
            let size = received.bytes.len() + chunk.len();
            if size > MAX_MESSAGE_BYTES {
                return Err(too_large());
            }
            while size > FREE_BYTES * (1 + received.shares.len()) {
                let share = self.body_budget.try_acquire_many(FREE_BYTES as u32);
                received.shares.push(
                    share.map_err(|_| Refusal::at_limit(BUDGET_BYTES >> 20, "MiB of requests"))?,
                );
            }
            received.bytes.extend_from_slice(&chunk);
        }
        Ok(received)
    }
}

fn too_large() -> Refusal {
    let message = format!(
        "The message is over the limit of {} MiB",
        MAX_MESSAGE_BYTES >> 20
    );
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
