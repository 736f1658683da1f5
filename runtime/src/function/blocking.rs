//! Runs a plain `fn` on a thread where it may block.

use tokio_util::task::AbortOnDropHandle;

use super::inject::{Invocation, Running};
use crate::{Error, Result, ToolOutput};

pub fn blocking(call: Invocation, work: fn(Invocation) -> Result<ToolOutput>) -> Running {
    Box::pin(async move {
        let span = tracing::Span::current();
        let task = tokio::task::spawn_blocking(move || span.in_scope(|| work(call)));
        // Work that is still waiting for a thread at its deadline never starts.
        let joined = AbortOnDropHandle::new(task).await;
        joined.unwrap_or_else(|error| match error.try_into_panic() {
            // The pipeline catches it, as it does the panic of an `async fn`.
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(Error::cancelled()),
        })
    })
}
