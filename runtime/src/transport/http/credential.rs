//! The token behind an open stream, which can expire or be revoked while the stream lasts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::HeaderMap;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::auth::bearer_token;
use super::{Shared, TokenVerifier};
use crate::protocol::{Message, decode};
use crate::{Caller, lock};

/// The pause before a verifier that has failed is asked again.
const RETRY: Duration = Duration::from_secs(1);

/// Empty where no token is required. Clones share one token.
#[derive(Clone, Default)]
pub(super) struct Credential(Option<Arc<Presented>>);

struct Presented {
    verifier: Arc<dyn TokenVerifier>,
    deadline: Duration,
    latest: Mutex<(Arc<str>, Caller)>,
    /// Cancelled once the token is void, or has lost a scope that a subscription may rest on.
    revoked: CancellationToken,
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
                revoked: CancellationToken::new(),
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

    pub(super) fn is_revoked(&self) -> bool {
        (self.0.as_ref()).is_some_and(|presented| presented.revoked.is_cancelled())
    }

    pub(super) async fn revoked(&self) {
        match &self.0 {
            Some(presented) => presented.revoked.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// The lines that may be sent. A call that was let in gets its reply, and all else needs a token
    /// that is still good. With no lines, this is the check of a quiet stream.
    pub(super) async fn screen(&self, lines: Vec<u8>) -> Vec<u8> {
        let Some(presented) = &self.0 else {
            return lines;
        };
        let each = || lines.split_inclusive(|byte| *byte == b'\n');
        let is_reply = |line: &&[u8]| matches!(decode(line), Message::Response { .. });
        let is_good = if lines.is_empty() {
            // An outage of the verifier ends no quiet stream.
            let verdict = timeout(presented.deadline, presented.verify()).await;
            verdict.ok().flatten().unwrap_or(true)
        } else {
            each().all(|line| is_reply(&line)) || presented.verify_patiently().await
        };
        if is_good {
            return lines;
        }
        presented.revoked.cancel();
        Vec::from_iter(each().filter(is_reply)).concat()
    }
}

impl Presented {
    /// Gives `None` if the verifier cannot tell.
    async fn verify(&self) -> Option<bool> {
        let (token, earlier) = lock(&self.latest).clone();
        let caller = self.verifier.verify(&token).await.ok()?;
        Some(caller.is_some_and(|caller| caller.has_the_rights_of(&earlier)))
    }

    async fn verify_patiently(&self) -> bool {
        let verdict = async {
            loop {
                match self.verify().await {
                    Some(is_good) => return is_good,
                    None => sleep(RETRY).await,
                }
            }
        };
        !self.revoked.is_cancelled() && Box::pin(timeout(self.deadline, verdict)).await == Ok(true)
    }
}
