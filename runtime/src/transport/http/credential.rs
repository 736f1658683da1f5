//! The token behind an open stream, which can expire or be revoked while the stream lasts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::HeaderMap;
use tokio::time::timeout;

use super::auth::bearer_token;
use super::{Shared, TokenVerifier};
use crate::{Caller, lock};

/// Empty where no token is required. Clones share one token.
#[derive(Clone, Default)]
pub(super) struct Credential(Option<Arc<Presented>>);

struct Presented {
    verifier: Arc<dyn TokenVerifier>,
    deadline: Duration,
    latest: Mutex<(Arc<str>, Caller)>,
}

/// What the verifier says of a token now.
enum Validity {
    Valid,
    /// It is void, or has lost a scope that the stream's subscriptions may rest on.
    Revoked,
    Unknown,
}

impl Shared {
    /// The token in these headers, which has been verified as the caller's.
    pub(super) fn credential(&self, headers: &HeaderMap, caller: &Caller) -> Credential {
        let parts = self.auth.verifier.clone().zip(bearer_token(headers));
        Credential(parts.map(|(verifier, token)| {
            Arc::new(Presented {
                verifier,
                deadline: self.limits.stall,
                latest: Mutex::new((token.into(), caller.clone())),
            })
        }))
    }
}

impl Credential {
    /// Takes up the token of a later request, as after a refresh, unless it has fewer rights.
    pub(super) fn renew(&self, headers: &HeaderMap, caller: &Caller) {
        if let Some((presented, token)) = self.0.as_ref().zip(bearer_token(headers)) {
            let mut latest = lock(&presented.latest);
            if caller.has_the_rights_of(&latest.1) {
                *latest = (token.into(), caller.clone());
            }
        }
    }

    /// Whether the stream may go on. An outage of the verifier ends no quiet stream, but nothing
    /// is sent on a token that cannot be verified.
    pub(super) async fn admits(&self, has_messages: bool) -> bool {
        match self.validity().await {
            Validity::Valid => true,
            Validity::Revoked => false,
            Validity::Unknown => !has_messages,
        }
    }

    async fn validity(&self) -> Validity {
        let Some(presented) = &self.0 else {
            return Validity::Valid;
        };
        let (token, earlier) = lock(&presented.latest).clone();
        match timeout(presented.deadline, presented.verifier.verify(&token)).await {
            Ok(Ok(Some(caller))) if caller.has_the_rights_of(&earlier) => Validity::Valid,
            Ok(Ok(_)) => Validity::Revoked,
            Ok(Err(_)) | Err(_) => Validity::Unknown,
        }
    }
}
