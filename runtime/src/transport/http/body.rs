//! Reads a request's body within limits of size, time and the memory of all requests together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::Shared;
use super::refusal::{Handled, Refusal, header};
use crate::protocol::MAX_MESSAGE_BYTES;

pub(super) const BUDGET_BYTES: usize = 256 << 20;
/// A body this small is outside the budget, so that large ones cannot shut out ordinary calls.
const FREE_BYTES: usize = 64 << 10;
/// How long the rest of a refused body is read.
const LINGER: Duration = Duration::from_secs(5);

/// A body that has arrived.
#[derive(Default)]
pub(super) struct Received {
    pub(super) bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

/// Why a body cannot grow.
pub(super) enum Overflow {
    Message,
    Budget,
}

impl Received {
    pub(super) fn extend(&mut self, chunk: &[u8], budget: &Arc<Semaphore>) -> Result<(), Overflow> {
        let size = self.bytes.len() + chunk.len();
        if size > MAX_MESSAGE_BYTES {
            return Err(Overflow::Message);
        }
        let held = self.share.as_ref().map_or(0, |share| share.num_permits());
        if size > FREE_BYTES + held {
            let more = Arc::clone(budget).try_acquire_many_owned((size - FREE_BYTES - held) as u32);
            let mut share = more.map_err(|_| Overflow::Budget)?;
            if let Some(earlier) = self.share.take() {
                share.merge(earlier);
            }
            self.share = Some(share);
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    /// The body counts against the budget until this is dropped.
    pub(super) fn take_share(&mut self) -> Option<Arc<OwnedSemaphorePermit>> {
        self.share.take().map(Arc::new)
    }
}

/// A body on its way. If it is dropped unread, the rest is discarded: to close on a client that
/// is still sending would reset the connection, and it would never see the refusal.
pub(super) struct Arriving(Option<BodyDataStream>);

impl From<Body> for Arriving {
    fn from(body: Body) -> Self {
        Self(Some(body.into_data_stream()))
    }
}

impl Drop for Arriving {
    fn drop(&mut self) {
        if let Some(mut chunks) = self.0.take() {
            let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
            tokio::spawn(timeout(LINGER, discard));
        }
    }
}

impl Shared {
    pub(super) async fn read_body(
        &self,
        headers: &HeaderMap,
        mut body: Arriving,
    ) -> Handled<Received> {
        // A page can send other types across sites without asking first.
        let media_type = header(headers, CONTENT_TYPE).and_then(|value| value.split(';').next());
        if !media_type.is_some_and(|name| name.trim().eq_ignore_ascii_case("application/json")) {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "Content-Type must be application/json",
            ));
        }
        let Some(chunks) = &mut body.0 else {
            return Ok(Received::default());
        };
        if HttpBody::size_hint(chunks).lower() > MAX_MESSAGE_BYTES as u64 {
            return Err(too_large());
        }
        let too_slow = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "The body did not arrive in time",
            )
        };
        let received = timeout(self.limits.stall, self.collect(chunks)).await;
        let received = received.map_err(too_slow)??;
        body.0 = None;
        Ok(received)
    }

    async fn collect(&self, chunks: &mut BodyDataStream) -> Handled<Received> {
        let mut received = Received::default();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "The body was cut short"))?;
            match received.extend(&chunk, &self.body_budget) {
                Ok(()) => {}
                Err(Overflow::Message) => return Err(too_large()),
                Err(Overflow::Budget) => {
                    return Err(Refusal::at_limit(BUDGET_BYTES >> 20, "MiB of requests"));
                }
            }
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
