//! Audit and usage events, which wait in the database until Rings has taken them.

use std::time::Duration;

use grove_mcp::{AuditOutcome, AuditRecord, Result, Value, json};
use grove_mcp_common::http::Service;
use serde_json::value::RawValue;
use tokio::time::sleep;

use crate::clock::{self, SECOND};
use crate::db::{Db, Statement, sql};
use crate::keys;
use crate::store::Store;

/// Past this the oldest are dropped, so that a lasting outage cannot fill the disk.
const MAX_EVENTS: i64 = 1_000_000;
const EVENTS_PER_REQUEST: i64 = 500;
/// Half of what proxies commonly take, since a request that is too large would be so for ever.
const BYTES_PER_REQUEST: usize = 512 << 10;
const REQUEST_DEADLINE: Duration = Duration::from_secs(8);
/// One replica delivers at a time. If it dies, another takes over after this long.
const LEASE: i64 = 10 * SECOND;
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// An event's id is the same each time that it is sent, so Rings can drop repeats.
pub(crate) fn add(call: &str, record: &AuditRecord<'_>, arguments: Value) -> Statement {
    let (stage, kind) = match record.outcome() {
        AuditOutcome::Started => ("started", "mcp.tool_started"),
        _ => ("ended", "mcp.tool_call"),
    };
    // Only a call that succeeded has shown that the tenant is the caller's.
    let tenant = arguments["tenant"]
        .as_str()
        .filter(|_| record.outcome() == AuditOutcome::Ok);
    let mut event =
        json!({"id": format!("{call}-{stage}"), "eventType": kind, "timestamp": clock::now()});
    if let Some(tenant) = tenant {
        event["tenant"] = tenant.trim().to_lowercase().into();
    }
    event["payload"] = json!({
        "version": 1,
        "userId": record.caller(),
        "tool": record.tool(),
        "arguments": arguments,
        "outcome": record.outcome(),
        "code": record.code(),
        "durationMs": record.duration().as_millis() as u64,
    });
    sql!("INSERT INTO outbox (event) VALUES ($1)", event.to_string())
}

pub(crate) struct Courier {
    db: Db,
    rings: Service,
    token: Option<String>,
    name: String,
}

impl Courier {
    pub(crate) fn new(db: Db, url: &str, token: Option<String>) -> Result<Self> {
        Ok(Self {
            db,
            rings: Service::new("Rings", url)?.with_deadline(REQUEST_DEADLINE),
            token,
            name: keys::random_token()?,
        })
    }

    /// Delivers for ever.
    pub(crate) async fn run(&self) {
        let mut pause = IDLE_PAUSE;
        loop {
            sleep(pause).await;
            pause = match self.deliver_all().await {
                Ok(()) => IDLE_PAUSE,
                Err(error) => {
                    tracing::warn!("Events are waiting for Rings: {error:#}");
                    LONGEST_PAUSE.min(pause * 2)
                }
            };
        }
    }

    async fn deliver_all(&self) -> Result<()> {
        let store = Store::new(self.db.clone());
        while store.claim("outbox", &self.name, LEASE).await? {
            self.drop_excess().await?;
            if !self.deliver_some().await? {
                break;
            }
        }
        Ok(())
    }

    /// Whether more are waiting.
    async fn deliver_some(&self) -> Result<bool> {
        let oldest = "SELECT number, event FROM outbox ORDER BY number LIMIT $1";
        let mut rows: Vec<(i64, String)> = self.db.rows(sql!(oldest, EVENTS_PER_REQUEST)).await?;
        if rows.is_empty() {
            return Ok(false);
        }
        let (found, mut bytes) = (rows.len(), 0);
        rows.retain(|(_, event)| {
            let is_first = bytes == 0;
            bytes += event.len();
            is_first || bytes <= BYTES_PER_REQUEST
        });
        let events = rows
            .iter()
            .map(|(_, event)| serde_json::from_str::<&RawValue>(event));
        let body =
            std::collections::BTreeMap::from([("events", Result::<Vec<_>, _>::from_iter(events)?)]);
        let mut request = self.rings.query_by_post(&["api", "events"]).json(&body);
        if let Some(token) = &self.token {
            request = request.bearer(token);
        }
        request.send().await?.checked()?;

        // By name and not by range: in PostgreSQL a lower number can be committed later.
        let numbers = Vec::from_iter(rows.iter().map(|(number, _)| number.to_string())).join(",");
        self.db
            .run([sql!(format!(
                "DELETE FROM outbox WHERE number IN ({numbers})"
            ))])
            .await?;
        Ok(rows.len() < found || found as i64 == EVENTS_PER_REQUEST)
    }

    async fn drop_excess(&self) -> Result<()> {
        let excess = sql!(
            "DELETE FROM outbox WHERE number <= (SELECT MAX(number) FROM outbox) - $1 RETURNING number",
            MAX_EVENTS
        );
        if let dropped @ 1.. = self.db.rows::<(i64,)>(excess).await?.len() {
            tracing::error!("The outbox is full, and {dropped} events are lost");
        }
        Ok(())
    }
}
