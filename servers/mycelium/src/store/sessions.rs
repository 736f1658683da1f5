//! Whose each Bloom session is. Bloom itself does not know.

use grove_mcp::{Error, Result, code};

use super::Store;
use crate::clock;
use crate::db::sql;
use crate::user::User;

impl Store {
    /// Whether the session is now the user's. The first to be noted keeps it.
    pub(crate) async fn note_session(&self, user: &User, id: &str) -> Result<bool> {
        let note = "INSERT INTO bloom_sessions VALUES ($1, $2, 0, $3) ON CONFLICT (id) DO UPDATE
            SET is_stopped = 0, created_at = $3 WHERE bloom_sessions.user_id = $2 RETURNING id";
        self.db.run([sql!(note, id, &user.id, clock::now())]).await
    }

    pub(crate) async fn note_stop(&self, id: &str) -> Result<()> {
        let note = "UPDATE bloom_sessions SET is_stopped = 1 WHERE id = $1";
        self.db.run([sql!(note, id)]).await.map(drop)
    }

    pub(crate) async fn session_owner(&self, id: &str) -> Result<Option<String>> {
        let select = sql!("SELECT user_id FROM bloom_sessions WHERE id = $1", id);
        Ok(self.db.unsynced(select).await?.pop().map(|(owner,)| owner))
    }

    /// Whether the user has started it here. One that another user has is refused.
    pub(crate) async fn is_known_session(&self, user: &User, id: &str) -> Result<bool> {
        match self.session_owner(id).await? {
            Some(owner) if owner != user.id => Err(no_such_session()),
            owner => Ok(owner.is_some()),
        }
    }

    /// The newest that has not been stopped from here.
    pub(crate) async fn active_session(&self, user: &User) -> Result<Option<String>> {
        let select = sql!(
            "SELECT id FROM bloom_sessions WHERE user_id = $1 AND is_stopped = 0
             ORDER BY created_at DESC LIMIT 1",
            &user.id
        );
        Ok(self.db.unsynced(select).await?.pop().map(|(id,)| id))
    }
}

pub(crate) fn no_such_session() -> Error {
    Error::new(code::NOT_FOUND, "You have no such Bloom session")
        .with_hint("bloom_session_start starts one.")
}
