//! Clients: those that have registered, and those whose id is the URL of their description.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use grove_mcp::Result;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, INVALID_CLIENT, Outcome, Parameters};
use super::{AuthorizationServer, redirect, scopes};
use crate::clock::{self, DAY, HOUR};
use crate::db::sql;
use crate::keys::hash;

const MAX_REDIRECT_URIS: usize = 20;
const MAX_NAME_CHARS: usize = 100;
/// From its registration or its last sign-in. One with a live grant is kept all the same.
pub(super) const CLIENT_LIFE: i64 = 90 * DAY;
const DOCUMENT_LIFE: i64 = HOUR;

/// What a client says of itself, under the names of RFC 7591.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) client_name: Option<String>,
    pub(super) redirect_uris: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) scope: Option<String>,
}

impl Description {
    pub(super) fn checked(mut self) -> Outcome<Self> {
        let invalid = |problem| Err(Failure::new("invalid_redirect_uri", problem));
        if !(1..=MAX_REDIRECT_URIS).contains(&self.redirect_uris.len()) {
            return invalid(format!(
                "Give between 1 and {MAX_REDIRECT_URIS} `redirect_uris`"
            ));
        }
        if let Some(uri) = self
            .redirect_uris
            .iter()
            .find(|it| !redirect::is_acceptable(it))
        {
            let rule =
                "has to be https, loopback http or an app's scheme, with no user or fragment";
            return invalid(format!("{uri:.200} {rule}"));
        }
        self.client_name = self
            .client_name
            .map(|name| format!("{name:.MAX_NAME_CHARS$}"));
        self.scope = self
            .scope
            .map(|it| scopes::common(&[&it]))
            .filter(|it| !it.is_empty());
        Ok(self)
    }
}

impl AuthorizationServer {
    /// For a sign-in. A document that is not fresh is fetched.
    pub(super) async fn describe_client(&self, id: &str) -> Outcome<Description> {
        let select = sql!(
            "SELECT description, described_at FROM clients WHERE id = $1",
            id
        );
        let stored: Option<(String, i64)> = self.db.unsynced(select).await?.pop();
        let is_url = id.contains("://");
        match stored.filter(|(_, time)| !is_url || clock::now() < time + DOCUMENT_LIFE) {
            Some((json, _)) => Ok(serde_json::from_str(&json).map_err(grove_mcp::Error::from)?),
            None if is_url => {
                let description = self.documents.fetch(id).await?;
                self.save_client(id, None, &description).await?;
                Ok(description)
            }
            None => Err(Failure::new(
                INVALID_CLIENT,
                "This server does not know the client. Remove the connection from it, and add it again",
            )),
        }
    }

    pub(super) async fn save_client(
        &self,
        id: &str,
        secret: Option<&str>,
        description: &Description,
    ) -> Result<()> {
        let save = sql!(
            "INSERT INTO clients VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET description = $3, described_at = $4",
            id,
            secret.map(hash).as_deref(),
            serde_json::to_string(description)?,
            clock::now(),
            clock::now() + CLIENT_LIFE,
        );
        self.db.run([save]).await.map(drop)
    }

    /// The id of the client that makes this request. A secret may come either way.
    pub(super) async fn authenticate_client(
        &self,
        headers: &HeaderMap,
        form: &Parameters,
    ) -> Outcome<String> {
        let refusal = || {
            Failure::new(
                INVALID_CLIENT,
                "The client is unknown, or its secret is wrong",
            )
        };
        let (id, secret) = match basic_credentials(headers) {
            Some(credentials) => credentials,
            None => {
                let id = form.optional("client_id")?.ok_or_else(refusal)?;
                (
                    id.to_owned(),
                    form.optional("client_secret")?
                        .unwrap_or_default()
                        .to_owned(),
                )
            }
        };
        let select = sql!("SELECT secret_hash FROM clients WHERE id = $1", &id);
        let stored = self.db.unsynced(select).await?.pop();
        let (expected,): (Option<String>,) = stored.ok_or_else(refusal)?;
        // Hashes are compared, so the time taken says nothing of the secret.
        if expected.is_some_and(|expected| expected != hash(&secret)) {
            return Err(refusal());
        }
        Ok(id)
    }
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let bytes = BASE64_STANDARD.decode(encoded.trim()).ok()?;
    let (id, secret) = str::from_utf8(&bytes).ok()?.split_once(':')?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    scheme
        .eq_ignore_ascii_case("basic")
        .then(|| (decoded(id), decoded(secret)))
}
