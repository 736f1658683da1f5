//! Each user's latest tasks, which are kept from the audit trail.

use grove_mcp::{
    AuditOutcome, AuditRecord, AuditSink, Result, Tier, Value, async_trait, grove_type,
};

use super::{CallLimit, Store};
use crate::db::{Statement, sql};
use crate::user::User;
use crate::{clock, outbox};

const KEPT_TASKS: i64 = 1000;
/// Looking at the history would otherwise fill it.
const UNRECORDED_TOOLS: [&str; 2] = ["mycelium_context", "mycelium_history"];
const UNFINISHED: &str = "It is still running or was interrupted, so its outcome is unknown";

/// A call, or the end of a Bloom task.
#[grove_type]
#[derive(Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HistoryEntry {
    /// Tells it from other entries.
    pub id: String,
    /// The tool, or `bloom_task_complete`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The arguments, with long ones cut short. Empty without the scope to read that service.
    pub params: grove_mcp::JsonObject,
    /// `success` or `error`.
    pub result: String,
    /// What went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    /// When it began, in milliseconds since 1970.
    pub timestamp: i64,
    /// In milliseconds.
    pub duration: i64,
}

/// An entry that is to be added.
pub(crate) struct Task<'a> {
    pub(crate) id: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) params: &'a str,
    pub(crate) error: Option<&'a str>,
    pub(crate) duration: i64,
}

impl Store {
    /// Newest first.
    pub(crate) async fn history(
        &self,
        user: &User,
        kind: Option<&str>,
        limit: u32,
    ) -> Result<Vec<HistoryEntry>> {
        let select = sql!(
            "SELECT id, type, params, error, created_at, duration FROM history
             WHERE user_id = $1 AND type = COALESCE($2, type) ORDER BY number DESC LIMIT $3",
            &user.id,
            kind,
            i64::from(limit),
        );
        let entry =
            |(id, kind, params, error, timestamp, duration): (_, _, String, Option<_>, _, _)| {
                HistoryEntry {
                    id,
                    kind,
                    params: serde_json::from_str(&params).unwrap_or_default(),
                    result: if error.is_some() { "error" } else { "success" }.to_owned(),
                    error_message: error,
                    timestamp,
                    duration,
                }
            };
        Ok(self.db.rows(select).await?.into_iter().map(entry).collect())
    }
}

impl Task<'_> {
    /// The first statement locks the user's row, which keeps the numbers apart.
    pub(super) fn add_for(&self, user_id: &str) -> [Statement; 3] {
        [
            sql!(
                "UPDATE users SET task_count = task_count + 1 WHERE id = $1",
                user_id
            ),
            sql!(
                "INSERT INTO history SELECT id, task_count, $2, $3, $4, $5, $6, $7
                 FROM users WHERE id = $1",
                user_id,
                self.id,
                self.kind,
                self.params,
                self.error,
                clock::now() - self.duration,
                self.duration,
            ),
            sql!(
                "DELETE FROM history WHERE user_id = $1
                 AND number = (SELECT task_count - $2 FROM users WHERE id = $1)",
                user_id,
                KEPT_TASKS,
            ),
        ]
    }

    fn settle_for(&self, user_id: &str) -> [Statement; 2] {
        [
            sql!(
                "UPDATE users SET generation = generation + 1 WHERE id = $1",
                user_id
            ),
            sql!(
                "UPDATE history SET error = $3, duration = $4 WHERE user_id = $1 AND number =
                 (SELECT number FROM history WHERE user_id = $1 AND id = $2
                  ORDER BY number DESC LIMIT 1)",
                user_id,
                self.id,
                self.error,
                self.duration,
            ),
        ]
    }
}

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
        if record.outcome() == AuditOutcome::Refused && self.is_over_limit(record).await? {
            return Ok(());
        }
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
        let mut batch = Vec::new();
        match (record.tier(), record.outcome()) {
            (None, _) | (_, AuditOutcome::Asked) => {}
            (Some(Tier::Read), _) if UNRECORDED_TOOLS.contains(&record.tool()) => {}
            (Some(Tier::Write | Tier::Dangerous), AuditOutcome::Ok | AuditOutcome::Error) => {
                batch.extend(task.settle_for(record.caller()));
            }
            _ => batch.extend(task.add_for(record.caller())),
        }
        if self.has_rings {
            let arguments: Value = serde_json::from_str(task.params).unwrap_or_default();
            batch.push(outbox::add(&id, record, arguments));
        }
        self.store.db.run(batch).await.map(drop)
    }
}

impl Recorder {
    /// A flood of refusals may not push out more history and events than the limit allows.
    async fn is_over_limit(&self, refusal: &AuditRecord<'_>) -> Result<bool> {
        // The runtime refuses these before it counts the call.
        let is_uncounted = refusal.tier().is_none()
            || matches!(refusal.code(), Some("denied" | "insufficient_scope"));
        if is_uncounted {
            return Ok(self.limit.count(refusal.caller()).await?.is_some());
        }
        Ok(refusal.code() == Some("rate_limited"))
    }
}
