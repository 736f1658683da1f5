//! Counts and claims that hold across replicas.

use std::time::Duration;

use grove_mcp::{Caller, Error, RateLimiter, Result, ToolSpec, UsedAnswers, async_trait};

use super::Store;
use crate::clock::{self, MINUTE};
use crate::db::{Statement, sql};
use crate::keys;

/// Limits each user's calls, whatever client they come from.
#[derive(Clone)]
pub(crate) struct CallLimit {
    pub(crate) store: Store,
    pub(crate) per_minute: i64,
}

#[async_trait]
impl RateLimiter for CallLimit {
    async fn admit(&self, caller: &Caller, _: &ToolSpec) -> Result<()> {
        let wait = self.count(caller.id()).await?;
        wait.map_or(Ok(()), |wait| Err(Error::rate_limited(wait)))
    }
}

impl CallLimit {
    pub(super) async fn count(&self, user_id: &str) -> Result<Option<Duration>> {
        self.store
            .count(&format!("calls {user_id}"), self.per_minute)
            .await
    }
}

impl Store {
    /// Counts one more in the minute that began with the first. Past the limit, says how long to wait.
    pub(crate) async fn count(&self, name: &str, per_minute: i64) -> Result<Option<Duration>> {
        let now = clock::now();
        let count = sql!(
            "INSERT INTO counters VALUES ($1, 1, $3) ON CONFLICT (name) DO UPDATE SET
                 count = CASE WHEN counters.expires_at > $2 THEN counters.count + 1 ELSE 1 END,
                 expires_at = CASE WHEN counters.expires_at > $2 THEN counters.expires_at ELSE $3 END
             RETURNING count, expires_at",
            name,
            now,
            now + MINUTE,
        );
        let counted = self.db.unsynced::<(i64, i64)>(count).await?.pop();
        let over = counted.filter(|row| row.0 > per_minute);
        Ok(over.map(|(_, end)| Duration::from_millis(end.abs_diff(now))))
    }

    /// Whether `holder` now has the name. Its holder can take it again, to keep it longer.
    pub(crate) async fn lease(&self, name: &str, holder: &str, length: i64) -> Result<bool> {
        let taken = self.db.unsynced::<(String,)>(claim(name, holder, length));
        Ok(!taken.await?.is_empty())
    }
}

fn claim(name: &str, holder: &str, length: i64) -> Statement {
    let now = clock::now();
    sql!(
        "INSERT INTO claims VALUES ($1, $2, $4) ON CONFLICT (name) DO UPDATE
         SET holder = $2, expires_at = $4 WHERE claims.holder = $2 OR claims.expires_at < $3
         RETURNING name",
        name,
        holder,
        now,
        now + length,
    )
}

#[async_trait]
impl UsedAnswers for Store {
    async fn first_use(&self, id: &str, remember_for: Duration) -> Result<bool> {
        let length = remember_for.as_millis() as i64;
        let claim = claim(&format!("answer {id}"), &keys::random_token()?, length);
        self.db.run([claim]).await
    }
}
