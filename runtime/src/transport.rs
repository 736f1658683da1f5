//! The ways in which messages come and go.

pub(crate) mod stdio;

use std::io;

use tokio::signal::unix::{SignalKind, signal};

/// Resolves when the process is asked to stop. From this call on, the signals do not kill it.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {} }
        tracing::warn!("stopping, once any write in flight has finished");
    })
}
