//! Renewing a grant's tokens at Heartwood. Its refresh tokens work once, so of all the requests on
//! all replicas one takes a lease, and the others wait for its result.

use std::sync::Arc;
use std::time::Duration;

use grove_mcp::{Result, ResultExt};
use tokio::time::sleep;

use super::AuthorizationServer;
use super::heartwood::Identity;
use crate::clock::{self, MINUTE, SECOND};
use crate::db::sql;

/// Longer than both requests to Heartwood can take.
const LEASE: i64 = 45 * SECOND;
const AFTER_FAILURE: i64 = 5 * SECOND;
/// Time enough for a token to reach a service.
const TOKEN_MARGIN: i64 = 5 * SECOND;
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

impl AuthorizationServer {
    /// A grant's identity, renewed if that is due. `None` if the grant has ended. If Heartwood is
    /// down, it is the old one.
    pub(super) async fn current_identity(
        self: &Arc<Self>,
        grant_id: &str,
        sealed: &str,
        renew_at: i64,
    ) -> Result<Option<Identity>> {
        let (stored, now) = (self.keys.open::<Identity>(grant_id, sealed), clock::now());
        if now < renew_at {
            return Ok(stored);
        }
        // As a task, since a client that leaves may not cost the only copy of a new token.
        let (server, id) = (Arc::clone(self), grant_id.to_owned());
        let renewal = tokio::spawn(async move { server.renew_or_wait(&id).await });
        let will_do =
            |it: &Identity| now < renew_at + MINUTE && now + TOKEN_MARGIN < it.tokens.expires_at;
        match stored.filter(will_do) {
            Some(identity) => Ok(Some(identity)),
            None => renewal
                .await
                .or_fail("internal_error", "A renewal stopped")?,
        }
    }

    async fn renew_or_wait(&self, id: &str) -> Result<Option<Identity>> {
        loop {
            let now = clock::now();
            let lease = sql!(
                "UPDATE grants SET renewing_until = $3
                 WHERE id = $1 AND renew_at <= $2 AND renewing_until < $2 RETURNING sealed_identity",
                id,
                now,
                now + LEASE,
            );
            if let Some((sealed,)) = self.db.row::<(String,)>(lease).await? {
                return self.renew(id, &sealed).await;
            }
            let look = sql!(
                "SELECT sealed_identity, renewing_until FROM grants WHERE id = $1",
                id
            );
            match self.db.unsynced::<(String, i64)>(look).await?.pop() {
                Some((sealed, 0)) => return Ok(self.keys.open(id, &sealed)),
                Some(_) => sleep(BETWEEN_LOOKS).await,
                None => return Ok(None),
            }
        }
    }

    async fn renew(&self, id: &str, sealed: &str) -> Result<Option<Identity>> {
        // The key may only be missing from this replica, so the grant is left as it is.
        let Some(mut identity) = self.keys.open::<Identity>(id, sealed) else {
            self.db
                .run([sql!(
                    "UPDATE grants SET renewing_until = 0 WHERE id = $1",
                    id
                )])
                .await?;
            return Ok(None);
        };
        let renew_at = match self.ask_heartwood(id, &mut identity).await {
            Ok(true) => identity.tokens.renew_at(),
            Ok(false) => {
                self.db
                    .run([sql!("DELETE FROM grants WHERE id = $1", id)])
                    .await?;
                return Ok(None);
            }
            Err(error) => {
                tracing::warn!("A sign-in is not renewed yet: {error:#}");
                clock::now() + AFTER_FAILURE
            }
        };
        let settle = sql!(
            "UPDATE grants SET sealed_identity = $2, renew_at = $3, renewing_until = 0
             WHERE id = $1 RETURNING id",
            id,
            self.keys.seal(id, &identity)?,
            renew_at,
        );
        Ok(self.db.run([settle]).await?.then_some(identity))
    }

    /// Whether the user is still signed in there.
    async fn ask_heartwood(&self, id: &str, identity: &mut Identity) -> Result<bool> {
        let tokens = &identity.tokens;
        let is_valid = clock::now() + TOKEN_MARGIN < tokens.expires_at;
        // Then the last attempt got as far as new tokens, and failed after that.
        let lacks_only_profile = is_valid && tokens.issued_at > identity.profile.read_at;
        match &tokens.refresh {
            None if !is_valid => return Ok(false),
            Some(refresh) if !lacks_only_profile => {
                let Some(tokens) = self.heartwood.refresh(refresh).await? else {
                    return Ok(false);
                };
                identity.tokens = tokens;
                // At once, in case this process dies during the next request.
                let keep = "UPDATE grants SET sealed_identity = $2 WHERE id = $1";
                self.db
                    .run([sql!(keep, id, self.keys.seal(id, identity)?)])
                    .await?;
            }
            _ => {}
        }
        let profile = self.heartwood.profile(&identity.tokens).await?;
        let is_same_user = profile.id == identity.profile.id;
        identity.profile = profile;
        Ok(is_same_user)
    }
}
