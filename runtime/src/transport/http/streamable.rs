//! Streamable HTTP, for both eras on one endpoint.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, ALLOW, UPGRADE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::body::Arriving;
use super::credential::Credential;
use super::refusal::{Handled, Refusal, header, json_response, set_header};
use super::sessions::{Visit, unknown_session};
use super::{Shared, events, websocket};
use crate::Caller;
use crate::protocol::{
    Connection, Message, Mirror, Outbox, RequestId, Revision, Route, RpcError, Verdict, decode,
};
use crate::transport::STOP_GRACE;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const REVISION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// Clients of this revision send no header to name it.
const UNNAMED_REVISION: Revision = Revision::V2025_03_26;

pub(super) async fn post(State(shared): State<Arc<Shared>>, request: Request) -> Handled {
    let (parts, body) = request.into_parts();
    let (headers, body) = (&parts.headers, Arriving::from(body));
    let caller = shared.authenticate(headers, "/mcp").await?;
    let mut body = shared.read_body(headers, body).await?;
    let share = body.take_share();
    let message = decode(&body.bytes);
    let (id, is_handshake, is_subscription) = match message {
        Message::Invalid { id, error } => {
            return Err(Refusal::of_request(
                StatusCode::BAD_REQUEST,
                id.as_ref(),
                error,
            ));
        }
        Message::Request {
            ref id, ref method, ..
        } => (
            Some(id.clone()),
            method == "initialize",
            method == "subscriptions/listen",
        ),
        _ => (None, false, false),
    };
    let mirror = Mirror {
        revision: header(headers, REVISION),
        method: header(headers, METHOD),
        name: header(headers, NAME),
    };
    let revision = match mirror.revision {
        Some(name) if !is_handshake => Revision::named(name).ok_or_else(|| {
            Refusal::of_request(
                StatusCode::BAD_REQUEST,
                id.as_ref(),
                RpcError::unsupported_revision(name),
            )
        })?,
        name => name.and_then(Revision::named).unwrap_or(UNNAMED_REVISION),
    };

    let session_id = header(headers, SESSION_ID).filter(|_| shared.keeps_sessions && !is_handshake);
    let session_id = session_id.filter(|_| !revision.is_stateless());
    let session = session_id
        .map(|id| streamable_session(&shared, id, &caller))
        .transpose()?;
    let connection = match &session {
        Some(session) => Arc::clone(&session.connection),
        None => shared.passing_connection(Some(revision).filter(|_| !is_handshake))?,
    };
    let outbox = Outbox::for_one_request();
    let route = Route {
        caller: &caller,
        outbox: &outbox,
        mirror: Some(&mirror),
        budget: share.as_ref(),
    };
    connection.receive(message, route).await;
    let Some(id) = id else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };

    drop((body, share));
    // A call that was let in gets its reply, though its token may expire first.
    let credential = is_subscription.then(|| shared.credential(headers, &caller));
    let is_running = !outbox.is_closed();
    let exchange = Exchange {
        id,
        is_running,
        outbox,
        connection: Arc::clone(&connection),
        _watch: (is_running && session.is_none()).then(|| shared.watch_over(&connection)),
        _session: session,
        credential: credential.unwrap_or_default(),
    };
    let mut response = exchange.respond(&shared, headers, revision).await;
    if is_handshake && shared.keeps_sessions && connection.has_handshake() {
        set_header(
            &mut response,
            SESSION_ID,
            &shared.open_session(&caller, connection, None)?.id,
        );
    }
    Ok(response)
}

/// Opens a session's stream for what answers no request, or a WebSocket.
pub(super) async fn get(State(shared): State<Arc<Shared>>, request: Request) -> Handled {
    let headers = request.headers();
    if header(headers, UPGRADE).is_some_and(|to| to.eq_ignore_ascii_case("websocket")) {
        return websocket::open(State(shared), request).await;
    }
    let (parts, _) = request.into_parts();
    let caller = shared.authenticate(&parts.headers, "/mcp").await?;
    let session = named_session(&shared, &parts.headers, &caller)?;
    let permit = shared.stream_permit()?;
    let outbox = session.open_standing_stream();
    Ok(events::respond(
        Vec::new(),
        outbox,
        (
            shared.credential(&parts.headers, &caller),
            events::Ending::WithToken,
        ),
        shared.limits.keep_alive,
        (permit, session),
    ))
}

pub(super) async fn delete(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Handled {
    let caller = shared.authenticate(&headers, "/mcp").await?;
    named_session(&shared, &headers, &caller)?.ended.cancel();
    Ok(StatusCode::NO_CONTENT.into_response())
}

fn named_session(shared: &Shared, headers: &HeaderMap, caller: &Caller) -> Handled<Visit> {
    match header(headers, SESSION_ID).filter(|_| shared.keeps_sessions) {
        Some(id) => streamable_session(shared, id, caller),
        None => Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "Without a session, use POST",
        )
        .with_header(ALLOW, "POST")),
    }
}

fn streamable_session(shared: &Shared, id: &str, caller: &Caller) -> Handled<Visit> {
    let session = shared.session(id, caller)?;
    session
        .only_stream
        .is_none()
        .then_some(session)
        .ok_or_else(unknown_session)
}

impl Shared {
    /// A connection for one request that has no session.
    fn passing_connection(&self, revision: Option<Revision>) -> Handled<Arc<Connection>> {
        // Writes outlive their connections, so the limit on those is not enough.
        let limit = 4 * self.limits.connections + self.limits.sessions;
        if self.tasks.len() > limit {
            return Err(Refusal::at_limit(limit, "requests in flight"));
        }
        let connection = Connection::new(self.server.clone());
        if let Some(revision) = revision.filter(|revision| !revision.is_stateless()) {
            connection.assume_handshake(revision);
        }
        Ok(Arc::new(connection))
    }

    /// Sees a request that has no session to its end. Drop the guard once its client has left.
    fn watch_over(&self, connection: &Arc<Connection>) -> DropGuard {
        let departure = CancellationToken::new();
        let (connection, departed) = (Arc::clone(connection), departure.clone());
        let stopping = self.stopping.clone();
        self.tasks.spawn(async move {
            let grace = tokio::select! {
                () = departed.cancelled() => Duration::ZERO,
                () = stopping.cancelled() => STOP_GRACE,
            };
            connection.finish(grace).await;
        });
        departure.drop_guard()
    }
}

/// A request that is waiting for its reply.
struct Exchange {
    id: RequestId,
    /// Whether it was not answered at once, and so can be cancelled.
    is_running: bool,
    outbox: Outbox,
    connection: Arc<Connection>,
    _watch: Option<DropGuard>,
    _session: Option<Visit>,
    credential: Credential,
}

impl Drop for Exchange {
    /// A response cannot be resumed, so a client that has left will never hear of its request.
    /// Once that has been answered, its id may already be another's.
    fn drop(&mut self) {
        if !self.outbox.is_closed() {
            self.connection.abandon(&self.id);
            self.outbox.close();
        }
    }
}

impl Exchange {
    /// Plain JSON if the reply is all there is and comes soon. Otherwise a stream of events.
    async fn respond(self, shared: &Shared, headers: &HeaderMap, revision: Revision) -> Response {
        let outbox = self.outbox.clone();
        let accepts_events =
            header(headers, ACCEPT).is_some_and(|types| types.contains(events::MEDIA_TYPE));
        let mut lines = Vec::new();
        if accepts_events {
            let first = timeout(shared.limits.keep_alive, outbox.take()).await;
            lines = first.ok().flatten().unwrap_or_default();
            let is_only_reply =
                memchr::memchr_iter(b'\n', &lines).count() == 1 && outbox.is_spent();
            if !is_only_reply {
                return events::respond(
                    events::messages(&lines),
                    outbox,
                    (self.credential.clone(), events::Ending::WithToken),
                    shared.limits.keep_alive,
                    self,
                );
            }
        }
        while let Some(later) = outbox.take().await {
            lines = later;
        }
        lines.pop();
        lines.drain(..memchr::memrchr(b'\n', &lines).map_or(0, |newline| newline + 1));
        // A cancelled request ends with no reply, perhaps after a notification.
        if self.is_running && !matches!(decode(&lines), Message::Response { .. }) {
            return StatusCode::ACCEPTED.into_response();
        }

        let verdict = outbox.verdict();
        let mut response = json_response(status(verdict.as_ref(), revision), lines);
        if let Some(Verdict::NeedsScopes(scopes)) = verdict {
            set_header(
                &mut response,
                WWW_AUTHENTICATE,
                &shared.scope_challenge(headers, &scopes),
            );
        }
        response
    }
}

/// Older clients take any other status than 200 for a broken transport, and never read the error.
fn status(verdict: Option<&Verdict>, revision: Revision) -> StatusCode {
    match verdict {
        Some(Verdict::NeedsScopes(_)) => StatusCode::FORBIDDEN,
        Some(Verdict::Error(-32022..=-32020)) => StatusCode::BAD_REQUEST,
        Some(Verdict::Error(-32601)) if revision.is_stateless() => StatusCode::NOT_FOUND,
        Some(Verdict::Error(-32602 | -32600)) if revision.is_stateless() => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}
