//! A grant is one sign-in of one user with one client. Its tokens come and go.

use std::sync::Arc;

use grove_mcp::{Caller, Result, TokenVerifier, async_trait};
use serde::Deserialize;

use super::AuthorizationServer;
use super::clients::CLIENT_LIFE;
use super::flow::Flow;
use super::heartwood::Identity;
use crate::clock::{self, HOUR, MINUTE};
use crate::db::sql;
use crate::keys::{hash, random_token};
use crate::user::{Preferences, Region, User};

const CODE_LIFE: i64 = 5 * MINUTE;
/// How long what Heartwood has said of a user is acted on, if it cannot be asked again.
const PROFILE_LIFE: i64 = 2 * HOUR;

impl AuthorizationServer {
    /// Returns the code. The grant lasts no longer than that, unless it is exchanged.
    pub(super) async fn create_grant(&self, flow: &Flow, identity: &Identity) -> Result<String> {
        let (id, code, now) = (random_token()?, random_token()?, clock::now());
        let (user_id, end) = (&identity.profile.id, now + CODE_LIFE);
        let batch = [
            sql!("INSERT INTO users (id) VALUES ($1) ON CONFLICT DO NOTHING", user_id),
            sql!("UPDATE clients SET expires_at = $2 WHERE id = $1", &flow.client_id, now + CLIENT_LIFE),
            sql!(
                "INSERT INTO grants (id, user_id, client_id, resource, sealed_identity, renew_at, expires_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7)",
                &id,
                user_id,
                &flow.client_id,
                &self.origin,
                self.keys.seal(&id, identity)?,
                identity.tokens.renew_at(),
                end,
            ),
            sql!(
                "INSERT INTO tokens (hash, grant_id, kind, scopes, challenge, redirect_uri, expires_at)
                 VALUES ($1, $2, 'code', $3, $4, $5, $6)",
                hash(&code),
                &id,
                &flow.scopes,
                &flow.challenge,
                &flow.way_back.uri,
                end,
            ),
        ];
        self.db.run(batch).await.map(|_| code)
    }

    /// Ends it and all its tokens, here and at Heartwood.
    pub(super) async fn end_grant(&self, id: &str) -> Result<()> {
        let delete = sql!(
            "DELETE FROM grants WHERE id = $1 RETURNING sealed_identity",
            id
        );
        let sealed: Option<(String,)> = self.db.row(delete).await?;
        if let Some(identity) = sealed.and_then(|(it,)| self.keys.open::<Identity>(id, &it)) {
            self.heartwood.revoke(&identity.tokens).await;
        }
        Ok(())
    }
}

/// Reads all that a call needs in one query, so nothing of a user stays in memory.
pub(super) struct Verifier(pub(super) Arc<AuthorizationServer>);

#[derive(Deserialize)]
struct Bearer {
    scopes: String,
    grant_id: String,
    sealed_identity: String,
    renew_at: i64,
    active_tenant: Option<String>,
    active_project: Option<String>,
    user_id: String,
    default_region: Region,
    default_tenant: Option<String>,
    notify: i64,
    task_count: i64,
    generation: i64,
    notices: i64,
}

#[async_trait]
impl TokenVerifier for Verifier {
    async fn verify(&self, token: &str) -> Result<Option<Caller>> {
        let server = &self.0;
        let select = sql!(
            "SELECT t.scopes, g.id, g.sealed_identity, g.renew_at, g.active_tenant, g.active_project,
                 u.id, u.default_region, u.default_tenant, u.notify, u.task_count, u.generation,
                 (SELECT COUNT(*) FROM notices WHERE user_id = u.id)
             FROM tokens t JOIN grants g ON g.id = t.grant_id JOIN users u ON u.id = g.user_id
             WHERE t.hash = $1 AND t.kind = 'access' AND t.expires_at > $2 AND g.resource = $3",
            hash(token),
            clock::now(),
            &server.origin,
        );
        let Some(bearer) = server.db.unsynced::<Bearer>(select).await?.pop() else {
            return Ok(None);
        };
        let (id, sealed) = (&bearer.grant_id, &bearer.sealed_identity);
        let identity = server.current_identity(id, sealed, bearer.renew_at).await?;
        Ok(identity.map(|identity| bearer.into_caller(identity)))
    }
}

impl Bearer {
    fn into_caller(self, Identity { tokens, profile }: Identity) -> Caller {
        let caller = Caller::new(&self.user_id).with_scopes(self.scopes.split(' '));
        let usable_until = tokens.expires_at.min(profile.read_at + PROFILE_LIFE);
        // The user may have left a tenant since choosing it.
        let is_theirs = |tenant: &String| profile.tenants.contains(tenant);
        caller.with_data(User {
            id: self.user_id,
            email: profile.email,
            grant_id: self.grant_id,
            heartwood_token: (clock::now() < usable_until).then_some(tokens.access),
            active_tenant: self.active_tenant.filter(is_theirs),
            active_project: self.active_project,
            preferences: Preferences {
                default_region: self.default_region,
                default_tenant: self.default_tenant.filter(is_theirs),
                notify_on_task_complete: self.notify != 0,
            },
            tenants: profile.tenants,
            task_count: self.task_count,
            generation: self.generation,
            has_notices: self.notices > 0,
        })
    }
}
