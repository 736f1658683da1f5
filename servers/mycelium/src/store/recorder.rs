//! From the audit trail to the history and the outbox.

use grove_mcp::{AuditOutcome, AuditRecord, AuditSink, Result, Tier, async_trait, code};

use super::{CallLimit, Store, Task};
use crate::outbox::{self, MAX_EVENTS, MAX_EVENTS_FOR_REFUSALS};

/// Looking at the history would otherwise fill it.
const UNRECORDED_TOOLS: [&str; 2] = ["mycelium_context", "mycelium_history"];
const UNFINISHED: &str = "It is still running or was interrupted, so its outcome is unknown";

/// Writes a call's history and its event for Rings in one commit, before the client is answered.
/// A write is entered before it runs, so it is there even if the process dies.
pub(crate) struct Recorder {
    pub(crate) store: Store,
    pub(crate) limit: CallLimit,
    pub(crate) has_rings: bool,
}

#[async_trait]
impl AuditSink for Recorder {
    async fn record(&self, record: &AuditRecord<'_>) -> Result<()> {
        let id = format!("{:016x}", record.call());
        let task = Task {
            id: &id,
            kind: record.tool(),
            params: record.arguments().unwrap_or("{}"),
            error: match record.outcome() {
                AuditOutcome::Ok => None,
                AuditOutcome::Started => Some(UNFINISHED),
                _ => Some(record.result().unwrap_or_default()),
            },
            duration: record.duration().as_millis() as i64,
        };
        let (user_id, stage) = (record.caller(), Stage::of(record));
        let mut batch = match stage {
            Stage::WriteEnded => Vec::from(task.settle_for(user_id)),
            _ if record.tier().is_none() || UNRECORDED_TOOLS.contains(&record.tool()) => Vec::new(),
            Stage::NotRun if record.outcome() == AuditOutcome::Asked => Vec::new(),
            Stage::NotRun => vec![task.refuse_for(user_id)],
            Stage::WriteBegan | Stage::ReadEnded => Vec::from(task.add_for(user_id)),
        };
        let bound = match stage {
            // The write was let in while there was room.
            Stage::WriteBegan | Stage::WriteEnded => i64::MAX,
            Stage::ReadEnded => MAX_EVENTS,
            Stage::NotRun if self.is_over_limit(record).await? => 0,
            Stage::NotRun => MAX_EVENTS_FOR_REFUSALS,
        };
        batch.extend(self.has_rings.then(|| outbox::add(&id, record, bound)));
        let has_event = self.store.db.run(batch).await?;
        if self.has_rings && !has_event {
            self.store.db.run([outbox::count(&id, record)]).await?;
        }
        Ok(())
    }
}

impl Recorder {
    async fn is_over_limit(&self, refusal: &AuditRecord<'_>) -> Result<bool> {
        // The runtime refuses these before it counts the call.
        let is_uncounted = refusal.tier().is_none()
            || matches!(
                refusal.code(),
                Some(code::DENIED | code::INSUFFICIENT_SCOPE)
            );
        if is_uncounted {
            return Ok(self.limit.count(refusal.caller()).await?.is_some());
        }
        Ok(refusal.code() == Some(code::RATE_LIMITED))
    }
}

#[derive(Clone, Copy)]
enum Stage {
    WriteBegan,
    WriteEnded,
    ReadEnded,
    NotRun,
}

impl Stage {
    fn of(record: &AuditRecord<'_>) -> Self {
        match (record.tier(), record.outcome()) {
            (_, AuditOutcome::Started) => Self::WriteBegan,
            // Another sink could not take the record that this one has.
            (_, AuditOutcome::Refused) if record.code() == Some(code::AUDIT_UNAVAILABLE) => {
                Self::WriteEnded
            }
            (None, _) | (_, AuditOutcome::Refused | AuditOutcome::Asked) => Self::NotRun,
            (Some(Tier::Read), _) => Self::ReadEnded,
            (_, AuditOutcome::Cancelled) => Self::NotRun,
            _ => Self::WriteEnded,
        }
    }
}
