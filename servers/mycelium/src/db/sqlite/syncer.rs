//! Syncs the write-ahead log, and only then answers the batches that are in it.
//!
//! That sync is all that `synchronous = FULL` adds to `NORMAL`. Here it has a thread of its own, so
//! statements go on while the disk works, and one sync covers many commits.

use std::fs::File;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, iter, thread};

use super::Reply;
use crate::db::{Rows, failure};

/// Under load, a fast disk would otherwise spend a sync on each commit.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct Syncer(mpsc::Sender<(Reply, Rows)>);

impl Syncer {
    pub(super) fn start(log: File) -> io::Result<Self> {
        let (sender, committed) = mpsc::channel();
        thread::Builder::new().spawn(move || work(&log, &committed))?;
        Ok(Self(sender))
    }

    pub(super) fn answer_when_synced(&self, reply: Reply, rows: Rows) {
        // If the thread has gone, so has `reply`.
        let _ = self.0.send((reply, rows));
    }
}

fn work(log: &File, committed: &mpsc::Receiver<(Reply, Rows)>) {
    let mut health = Ok(());
    while let Ok(first) = committed.recv() {
        let group = Vec::from_iter(iter::once(first).chain(committed.try_iter()));
        let start = Instant::now();
        // A failed sync may leave a hole in the log, past which no later commit is recovered.
        health = health.and_then(|()| log.sync_data().map_err(Arc::new));
        for (reply, rows) in group {
            let _ = reply.send(health.clone().map(|()| rows).map_err(failure));
        }
        thread::sleep(SHORTEST_INTERVAL.saturating_sub(start.elapsed()));
    }
}
