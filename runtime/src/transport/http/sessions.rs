//! Sessions, which tie the requests of a client from before 2026-07-28 together.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::credential::Credential;
use super::refusal::{Handled, Refusal};
use crate::protocol::{Outbox, Session};
use crate::transport::STOP_GRACE;
use crate::{Caller, lock, random_id};

#[derive(Default)]
pub(super) struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    by_id: HashMap<String, Arc<HttpSession>>,
    per_caller: HashMap<String, usize>,
}

pub(super) struct HttpSession {
    pub(super) id: String,
    pub(super) protocol: Arc<Session>,
    pub(super) ended: CancellationToken,
    pub(super) only_stream: Option<OnlyStream>,
    /// On Streamable HTTP, the stream for what answers no request.
    standing_stream: Mutex<Option<Outbox>>,
    owner: String,
    last_seen: Mutex<Instant>,
}

/// On HTTP+SSE and WebSocket, the one stream that carries everything.
pub(super) struct OnlyStream {
    pub(super) outbox: Outbox,
    pub(super) credential: Credential,
}

/// A session in use. Its idle time counts from when this is dropped.
pub(super) struct SessionInUse(Arc<HttpSession>);

impl Deref for SessionInUse {
    type Target = HttpSession;

    fn deref(&self) -> &HttpSession {
        &self.0
    }
}

impl Drop for SessionInUse {
    fn drop(&mut self) {
        *lock(&self.last_seen) = Instant::now();
    }
}

impl Shared {
    pub(super) fn open_session(
        self: &Arc<Self>,
        caller: &Caller,
        protocol: Arc<Session>,
        only_stream: Option<OnlyStream>,
    ) -> Handled<Arc<HttpSession>> {
        let session = Arc::new(HttpSession {
            id: random_id().map_err(|error| Refusal::unavailable(error.message()))?,
            protocol,
            ended: CancellationToken::new(),
            only_stream,
            standing_stream: Mutex::default(),
            owner: caller.id().to_owned(),
            last_seen: Mutex::new(Instant::now()),
        });
        let mut table = lock(&self.sessions.0);
        self.make_room(&mut table, &session.owner)?;
        *table.per_caller.entry(session.owner.clone()).or_default() += 1;
        table.by_id.insert(session.id.clone(), Arc::clone(&session));
        self.tasks
            .spawn(Arc::clone(self).keep(Arc::clone(&session)));
        Ok(session)
    }

    /// Many clients never end their sessions, so at a limit the longest idle one that counts toward
    /// it gives way. Its client gets 404, and opens another.
    fn make_room(&self, table: &mut Table, owner: &str) -> Handled<()> {
        let owned = table.per_caller.get(owner).copied().unwrap_or(0);
        // Without authentication everyone is the same caller.
        let has_its_share =
            owned >= self.limits.sessions_per_caller && self.auth.verifier.is_some();
        if !has_its_share && table.by_id.len() < self.limits.sessions {
            return Ok(());
        }
        let idle = (table.by_id.values())
            .filter(|session| (session.owner == owner || !has_its_share) && session.is_idle())
            .min_by_key(|session| *lock(&session.last_seen));
        match idle.cloned() {
            Some(idle) => {
                idle.ended.cancel();
                table.remove(&idle);
                Ok(())
            }
            None if has_its_share => {
                let message = format!(
                    "A caller may have {} sessions in use; end one first",
                    self.limits.sessions_per_caller
                );
                Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message))
            }
            None => Err(Refusal::at_limit(self.limits.sessions, "sessions in use")),
        }
    }

    /// Someone else's session is answered like one that does not exist.
    pub(super) fn session(&self, id: &str, caller: &Caller) -> Handled<SessionInUse> {
        let session = lock(&self.sessions.0).by_id.get(id).cloned();
        let session =
            session.filter(|session| session.owner == caller.id() && !session.ended.is_cancelled());
        let session = session.ok_or_else(unknown_session)?;
        *lock(&session.last_seen) = Instant::now();
        Ok(SessionInUse(session))
    }

    pub(super) fn stream_permit(&self) -> Handled<OwnedSemaphorePermit> {
        let permit = Arc::clone(&self.streams).try_acquire_owned();
        permit.map_err(|_| Refusal::at_limit(self.limits.connections, "open streams"))
    }

    /// Lasts as long as the session, and clears up after it.
    async fn keep(self: Arc<Self>, session: Arc<HttpSession>) {
        let grace = tokio::select! {
            biased;
            () = self.stopping.cancelled() => STOP_GRACE,
            () = session.ended.cancelled() => Duration::ZERO,
            () = session.revoked() => Duration::ZERO,
            () = session.gone_idle(self.limits.session_idle) => Duration::ZERO,
            never = session.protocol.announce_changes(|| session.stream()) => match never {},
        };
        session.ended.cancel();
        lock(&self.sessions.0).remove(&session);
        session.protocol.finish(grace).await;
        session.stream().inspect(Outbox::close);
    }
}

impl Table {
    fn remove(&mut self, session: &HttpSession) {
        if self.by_id.remove(&session.id).is_none() {
            return;
        }
        match self.per_caller.get_mut(&session.owner) {
            Some(owned) if *owned > 1 => *owned -= 1,
            _ => drop(self.per_caller.remove(&session.owner)),
        }
    }
}

impl HttpSession {
    /// Replaces the standing stream, since a client that reconnects may not have been seen to leave.
    pub(super) fn open_standing_stream(&self) -> Outbox {
        let outbox = Outbox::default();
        lock(&self.standing_stream)
            .replace(outbox.clone())
            .inspect(Outbox::close);
        if self.ended.is_cancelled() {
            outbox.close();
        }
        outbox
    }

    fn stream(&self) -> Option<Outbox> {
        let only = self.only_stream.as_ref().map(|only| only.outbox.clone());
        let stream = only.or_else(|| lock(&self.standing_stream).clone());
        stream.filter(|stream| !stream.is_closed())
    }

    async fn revoked(&self) {
        match &self.only_stream {
            Some(stream) => stream.credential.revoked().await,
            None => std::future::pending().await,
        }
    }

    fn is_idle(&self) -> bool {
        self.stream().is_none() && self.protocol.is_idle()
    }

    async fn gone_idle(&self, limit: Duration) {
        loop {
            let seen = *lock(&self.last_seen);
            sleep_until(seen + limit).await;
            if !self.is_idle() {
                *lock(&self.last_seen) = Instant::now();
            } else if *lock(&self.last_seen) == seen {
                return;
            }
        }
    }
}

pub(super) fn unknown_session() -> Refusal {
    Refusal::new(
        StatusCode::NOT_FOUND,
        "There is no such session; initialize a new one",
    )
}
