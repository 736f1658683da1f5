//! Authentication as an OAuth resource server.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use axum::Router;
use axum::extract::State;
use axum::http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, AUTHORIZATION};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::get;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Shared;
use super::refusal::{Handled, Refusal, header, json_response, set_header};
use crate::{Caller, Result};

const METADATA: &str = "/.well-known/oauth-protected-resource";

static LOCAL: LazyLock<Caller> = LazyLock::new(Caller::local);
static ANONYMOUS: LazyLock<Caller> = LazyLock::new(|| Caller::new("anonymous").with_every_scope());

/// Finds out whose a bearer token is.
#[async_trait]
pub trait TokenVerifier: Send + Sync + 'static {
    /// The caller, or `None` if the token is unknown, expired or meant for another server.
    /// An error means that there is no telling, and the client is asked to try again.
    ///
    /// This runs for every request and every message on a WebSocket. For an open stream it runs
    /// before each send, and every 15 s while the stream is quiet.
    async fn verify(&self, token: &str) -> Result<Option<Caller>>;
}

/// A fixed set of tokens.
///
/// ```
/// # use grove_mcp::{Caller, StaticTokens};
/// # let token = "";
/// let tokens = StaticTokens::default().with(token, Caller::new("ci").with_scopes(["posts:read"]));
/// ```
#[derive(Default)]
pub struct StaticTokens(HashMap<[u8; 32], Caller>);

impl StaticTokens {
    /// Adds a token.
    #[must_use]
    pub fn with(mut self, token: &str, caller: Caller) -> Self {
        // Looked up by digest, so that the time taken says nothing of the token.
        self.0.insert(Sha256::digest(token).into(), caller);
        self
    }
}

#[async_trait]
impl TokenVerifier for StaticTokens {
    async fn verify(&self, token: &str) -> Result<Option<Caller>> {
        Ok(self
            .0
            .get::<[u8; 32]>(&Sha256::digest(token).into())
            .cloned())
    }
}

impl fmt::Debug for StaticTokens {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.values()).finish()
    }
}

#[derive(Default)]
pub(super) struct Auth {
    pub(super) verifier: Option<Arc<dyn TokenVerifier>>,
    pub(super) issuers: Vec<String>,
    /// Whether requests can come from beyond this machine.
    pub(super) reachable: bool,
}

impl Shared {
    /// `endpoint` is the path that the client was given, such as `/mcp`.
    pub(super) async fn authenticate(
        &self,
        headers: &HeaderMap,
        endpoint: &str,
    ) -> Handled<Caller> {
        let Some(verifier) = &self.auth.verifier else {
            return Ok(if self.auth.reachable {
                ANONYMOUS.clone()
            } else {
                LOCAL.clone()
            });
        };
        let Some(token) = bearer_token(headers) else {
            return Err(self.unauthorized(headers, endpoint, false).await);
        };
        match verifier.verify(token).await {
            Ok(Some(caller)) => Ok(caller),
            Ok(None) => Err(self.unauthorized(headers, endpoint, true).await),
            Err(error) => {
                tracing::warn!("a token could not be verified: {error}");
                Err(Refusal::unavailable("Tokens cannot be verified just now"))
            }
        }
    }

    async fn unauthorized(&self, headers: &HeaderMap, endpoint: &str, has_token: bool) -> Refusal {
        let (message, mut details) = if has_token {
            (
                "The token is not valid",
                r#"error="invalid_token", "#.to_owned(),
            )
        } else {
            ("A bearer token is required", String::new())
        };
        // Clients cope badly with asking for more later, so they are told to ask for all.
        if !self.auth.issuers.is_empty() {
            let scopes = Vec::from_iter(self.server.scopes().await).join(" ");
            if !scopes.is_empty() {
                details += &format!(r#"scope="{scopes}", "#);
            }
        }
        Refusal::new(StatusCode::UNAUTHORIZED, message)
            .with_challenge(&self.challenge(headers, endpoint, &details))
    }

    /// The challenge that tells a client which scopes to ask for.
    pub(super) fn scope_challenge(&self, headers: &HeaderMap, scopes: &str) -> String {
        self.challenge(
            headers,
            "/mcp",
            &format!(r#"error="insufficient_scope", scope="{scopes}", "#),
        )
    }

    fn challenge(&self, headers: &HeaderMap, endpoint: &str, details: &str) -> String {
        if self.auth.issuers.is_empty() {
            return format!("Bearer {}", details.trim_end_matches(", "))
                .trim_end()
                .to_owned();
        }
        let base = self.guard.base_url(headers);
        format!(r#"Bearer {details}resource_metadata="{base}{METADATA}{endpoint}""#)
    }
}

/// Never empty, which a server's own token is if it comes from a variable that is not set.
pub(super) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, AUTHORIZATION)?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

/// The documents of RFC 9728. They are public, so any page may read them. With no authorization
/// server there are none, since they would start a sign-in that leads nowhere.
pub(super) fn metadata_routes(shared: &Arc<Shared>) -> Router {
    let endpoints = ["", "/mcp", "/sse", "/ws"]
        .into_iter()
        .filter(|_| !shared.auth.issuers.is_empty());
    let add =
        |router: Router<_>, endpoint| router.route(&format!("{METADATA}{endpoint}"), get(metadata));
    endpoints
        .fold(Router::new(), add)
        .with_state(Arc::clone(shared))
}

async fn metadata(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Handled {
    shared.guard.check_host(&uri, &headers)?;
    let endpoint = uri.path().strip_prefix(METADATA).unwrap_or_default();
    let document = json!({
        "resource": shared.guard.base_url(&headers) + endpoint,
        "resource_name": shared.server.identity().name,
        "bearer_methods_supported": ["header"],
        "scopes_supported": shared.server.scopes().await,
        "authorization_servers": shared.auth.issuers,
    });
    let mut response = json_response(StatusCode::OK, document.to_string().into_bytes());
    set_header(&mut response, ACCESS_CONTROL_ALLOW_ORIGIN, "*");
    Ok(response)
}
