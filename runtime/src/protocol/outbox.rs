//! Messages on their way to one client.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::Notify;

use crate::lock;

/// Past this, no new request is read until the client has caught up.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

/// Messages on their way to one client, one to a line. All that are ready leave in one write.
#[derive(Clone, Default)]
pub(crate) struct Outbox(Arc<Inner>);

#[derive(Default)]
struct Inner {
    backlog: Mutex<Backlog>,
    filled: Notify,
    drained: Notify,
}

#[derive(Default)]
struct Backlog {
    lines: Vec<u8>,
    closed: bool,
}

impl Outbox {
    pub(crate) fn send(&self, message: &impl Serialize) {
        let mut backlog = lock(&self.0.backlog);
        if backlog.closed {
            return;
        }
        let start = backlog.lines.len();
        match serde_json::to_writer(&mut backlog.lines, message) {
            Ok(()) => backlog.lines.push(b'\n'),
            Err(error) => {
                tracing::error!("a message could not be written as JSON: {error}");
                backlog.lines.truncate(start);
            }
        }
        if start == 0 {
            self.0.filled.notify_one();
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        let backlog = lock(&self.0.backlog);
        backlog.lines.len() > MAX_BACKLOG_BYTES && !backlog.closed
    }

    pub(crate) async fn wait_for_room(&self) {
        while self.is_full() {
            let drained = pin!(self.0.drained.notified());
            if self.is_full() {
                drained.await;
            }
        }
    }

    /// Waits for messages and returns them all. Gives `None` once closed and empty.
    pub(crate) async fn take(&self) -> Option<Vec<u8>> {
        loop {
            {
                let mut backlog = lock(&self.0.backlog);
                if !backlog.lines.is_empty() {
                    self.0.drained.notify_waiters();
                    return Some(std::mem::take(&mut backlog.lines));
                }
                if backlog.closed {
                    return None;
                }
            }
            self.0.filled.notified().await;
        }
    }

    /// Later messages are dropped. Earlier ones can still be taken.
    pub(crate) fn close(&self) {
        lock(&self.0.backlog).closed = true;
        self.0.filled.notify_one();
        self.0.drained.notify_waiters();
    }
}
