//! Syncs the write-ahead log, and only then answers the batches that are in it.
//!
//! That sync is all that `synchronous = FULL` adds to `NORMAL`. Here it has a thread of its own, so
//! statements go on while the disk works, and one sync covers many commits.

use std::fs::File;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{io, iter, thread};

use grove_mcp::{Error, Result};

use super::Reply;
use crate::db::Rows;

/// Under load, a fast disk would otherwise spend a sync on each commit.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);

/// The first sync that failed. It may have left a hole in the log, past which no later commit is
/// recovered, so nothing more may be committed.
#[derive(Clone, Default)]
pub(super) struct Health(Arc<OnceLock<Arc<io::Error>>>);

impl Health {
    pub(super) fn check(&self) -> Result<()> {
        let message = "mycelium's database could not be synced to its disk, and needs a restart";
        self.0.get().map_or(Ok(()), |cause| {
            Err(Error::new("storage_unavailable", message).with_cause(Arc::clone(cause)))
        })
    }
}

pub(super) struct Syncer(mpsc::Sender<(Reply, Rows)>);

impl Syncer {
    pub(super) fn start(log: File, health: Health) -> io::Result<Self> {
        let (sender, committed) = mpsc::channel();
        thread::Builder::new().spawn(move || work(&log, &health, &committed))?;
        Ok(Self(sender))
    }

    pub(super) fn answer_when_synced(&self, reply: Reply, rows: Rows) {
        // If the thread has gone, so has `reply`.
        let _ = self.0.send((reply, rows));
    }
}

fn work(log: &File, health: &Health, committed: &mpsc::Receiver<(Reply, Rows)>) {
    while let Ok(first) = committed.recv() {
        let group = Vec::from_iter(iter::once(first).chain(committed.try_iter()));
        let start = Instant::now();
        if health.check().is_ok()
            && let Err(error) = log.sync_data()
        {
            tracing::error!("The database was not synced, and is closed until a restart: {error}");
            health.0.get_or_init(|| Arc::new(error));
        }
        for (reply, rows) in group {
            let _ = reply.send(health.check().map(|()| rows));
        }
        thread::sleep(SHORTEST_INTERVAL.saturating_sub(start.elapsed()));
    }
}
