//! Word of a finished Bloom task, which waits for the user's next call.

use grove_mcp::{Call, Content, Middleware, Next, Result, ToolOutput, async_trait};

use super::{Store, Task};
use crate::clock::{self, DAY};
use crate::db::sql;
use crate::keys;
use crate::user::User;

const NOTICE_LIFE: i64 = 7 * DAY;
const EVENT_MEMORY: i64 = 7 * DAY;
const MOST_AT_ONCE: i64 = 20;

impl Store {
    /// Adds an event from Bloom to the history, and a notice if the user wants one. Returns `false`
    /// for an event that has come before.
    pub(crate) async fn note_completion(
        &self,
        user_id: &str,
        task: &Task<'_>,
        notice: &str,
    ) -> Result<bool> {
        let (name, holder) = (format!("bloom {}", task.id), keys::random_token()?);
        let first = sql!(
            "INSERT INTO claims VALUES ($1, $2, $3)",
            &name,
            &holder,
            clock::now() + EVENT_MEMORY
        );
        let notify = sql!(
            "INSERT INTO notices SELECT $2, id, $3, $4 FROM users WHERE id = $1 AND notify = 1",
            user_id,
            &holder,
            notice,
            clock::now() + NOTICE_LIFE,
        );
        // A repeat breaks the claim's key, and so undoes the whole batch.
        let batch = [first]
            .into_iter()
            .chain(task.add_for(user_id))
            .chain([notify]);
        let Err(error) = self.db.run(Vec::from_iter(batch)).await else {
            return Ok(true);
        };
        let is_repeat = self
            .db
            .run([sql!("SELECT name FROM claims WHERE name = $1", &name)]);
        if is_repeat.await? {
            Ok(false)
        } else {
            Err(error)
        }
    }

    async fn take_notices(&self, user: &User) -> Result<Vec<(String,)>> {
        let take = sql!(
            "DELETE FROM notices WHERE id IN
             (SELECT id FROM notices WHERE user_id = $1 ORDER BY expires_at LIMIT $2) RETURNING text",
            &user.id,
            MOST_AT_ONCE,
        );
        self.db.rows(take).await
    }
}

/// Appends the user's notices to a result, as further blocks.
pub(crate) struct Notices(pub(crate) Store);

#[async_trait]
impl Middleware for Notices {
    async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        let caller = call.context().caller().clone();
        let output = next.run(call).await?;
        let user = caller
            .data::<User>()
            .filter(|it| it.has_notices && caller.has_scope("bloom:read"));
        let Some(user) = user else {
            return Ok(output);
        };
        // The call has succeeded, and the notices can wait for another.
        let notices = self.0.take_notices(user).await.unwrap_or_default();
        let blocks = notices.into_iter().map(|(text,)| Content::text(text));
        Ok(blocks.fold(output, ToolOutput::followed_by))
    }
}
