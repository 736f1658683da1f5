//! The default sink: a thread that writes many records with one system call.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io, mem};

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::file::SharedFile;
use super::{AuditOutcome, AuditRecord, AuditSink};
use crate::{Error, Result, ResultExt, Tier, lock};

const MAX_FILE_BYTES: u64 = 32 << 20;
/// How long the record of a successful read may wait for company.
const LINGER: Duration = Duration::from_millis(10);
/// Past this, calls wait for the disk.
const MAX_PENDING_BYTES: usize = 1 << 20;

/// An audit log in a file, one JSON object to a line.
///
/// It is created with mode 0600, and several processes may share it. At 32 MiB it becomes
/// `FILE.1`, and eight such files are kept. A record is written before the call's reply, except
/// that of a successful read, which may follow by 10 ms.
pub struct AuditLog {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Queue {
    batch: Mutex<Batch>,
    changed: Condvar,
}

#[derive(Default)]
struct Batch {
    lines: Vec<u8>,
    waiters: Vec<oneshot::Sender<Result<()>>>,
    durable: bool,
    last: bool,
}

impl AuditLog {
    /// Opens the file for appending, and creates it and its folder if need be.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let file = SharedFile::open(path.clone(), MAX_FILE_BYTES).map_err(|error| {
            let message = format!("The audit log {} cannot be opened: {error}", path.display());
            Error::new("audit_unavailable", message)
                .with_hint("Name another file with --audit-log.")
        })?;
        let queue = Arc::new(Queue::default());
        let shared = Arc::clone(&queue);
        let thread = thread::Builder::new().name("audit".to_owned());
        let thread = Some(thread.spawn(move || shared.write_to(file))?);
        Ok(Self { queue, thread })
    }

    /// Opens the file that a server of this name gets when it is given no sink:
    /// `grove-mcp/SERVER.jsonl`, under the platform's state folder.
    pub fn open_default(server: &str) -> Result<Self> {
        let folder = dirs::state_dir().or_else(dirs::data_local_dir);
        let message = "There is no home folder for the audit log; name a file with --audit-log";
        let folder = folder.or_fail("audit_unavailable", message)?;
        let name = server
            .to_lowercase()
            .replace(|each| !crate::tool::is_name_char(each), "-");
        Self::open(folder.join("grove-mcp").join(format!("{name}.jsonl")))
    }
}

#[async_trait]
impl AuditSink for AuditLog {
    async fn record(&self, record: &AuditRecord<'_>) -> Result<()> {
        match self.queue.push(record)? {
            Some(written) => written
                .await
                .or_fail("audit_unavailable", "The writer has stopped")?,
            None => Ok(()),
        }
    }

    async fn flush(&self) {
        let written = self.queue.hurry(&mut lock(&self.queue.batch));
        // The thread has logged any failure.
        let _ = written.await;
    }
}

impl Queue {
    /// Returns what to wait for, if the record may not linger.
    fn push(&self, record: &AuditRecord<'_>) -> Result<Option<oneshot::Receiver<Result<()>>>> {
        let mut batch = lock(&self.batch);
        let was_empty = batch.lines.is_empty();
        serde_json::to_writer(&mut batch.lines, record).map_err(io::Error::from)?;
        batch.lines.push(b'\n');
        batch.durable |= record.outcome == AuditOutcome::Started;

        let routine = record.outcome == AuditOutcome::Ok && record.tier == Some(Tier::Read);
        if !routine || batch.lines.len() > MAX_PENDING_BYTES {
            return Ok(Some(self.hurry(&mut batch)));
        }
        if was_empty {
            self.changed.notify_one();
        }
        Ok(None)
    }

    fn hurry(&self, batch: &mut Batch) -> oneshot::Receiver<Result<()>> {
        let (waiter, written) = oneshot::channel();
        batch.waiters.push(waiter);
        self.changed.notify_one();
        written
    }

    fn write_to(&self, mut file: SharedFile) {
        while let Some(batch) = self.next_batch() {
            let written = file.append(&batch.lines, batch.durable);
            if let Err(error) = &written {
                tracing::error!("the audit log cannot be written: {error}");
            }
            for waiter in batch.waiters {
                let failed = |error: &io::Error| Error::new("audit_unavailable", error.to_string());
                let _ = waiter.send(written.as_ref().copied().map_err(failed));
            }
            if batch.last {
                break;
            }
        }
    }

    fn next_batch(&self) -> Option<Batch> {
        let can_wait = |batch: &mut Batch| batch.waiters.is_empty() && !batch.last;
        let idle = |batch: &mut Batch| batch.lines.is_empty() && can_wait(batch);
        let batch = self.changed.wait_while(lock(&self.batch), idle).ok()?;
        let (mut batch, _) = self
            .changed
            .wait_timeout_while(batch, LINGER, can_wait)
            .ok()?;
        Some(mem::take(&mut batch))
    }
}

impl Drop for AuditLog {
    fn drop(&mut self) {
        lock(&self.queue.batch).last = true;
        self.queue.changed.notify_one();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for AuditLog {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("AuditLog").finish_non_exhaustive()
    }
}
