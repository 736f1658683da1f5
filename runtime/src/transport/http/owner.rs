//! Keeps a port that needs no token to the user who runs the server.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode};
use grove_mcp_peer::Lookup;
use tokio::net::TcpStream;

use super::refusal::{Handled, Refusal};
use crate::{Error, Result};

/// The whole response to another user. Its request is not read, so it cannot hold a place.
pub(super) const OTHER_USER: &[u8] = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n\
    This server answers only the user who runs it; see its --token-file or --allow-unauthenticated.\n";

/// What proxies and tunnels add. One that the owner runs would otherwise lend the owner's rights to
/// all of its clients.
const FORWARDING_HEADERS: [&str; 5] = [
    "forwarded",
    "x-forwarded-for",
    "x-real-ip",
    "cf-connecting-ip",
    "via",
];

pub(super) struct OwnerOnly(Lookup);

impl OwnerOnly {
    pub(super) fn at(listening: SocketAddr) -> Result<Self> {
        Lookup::open(listening).map(Self).map_err(|error| {
            let message = format!("This system cannot say which user connects to {listening}");
            Error::new("unauthenticated", message)
                .with_hint("Give --token-file, or --allow-unauthenticated to serve them all.")
                .with_cause(error)
        })
    }

    pub(super) fn admits(&mut self, stream: &TcpStream) -> bool {
        let local = stream.local_addr();
        let verdict = local.and_then(|local| self.0.is_same_user(local, stream.peer_addr()?));
        let note = |error: &_| tracing::debug!("a connection's user is not known: {error}");
        verdict.inspect_err(note).unwrap_or(false)
    }
}

pub(super) fn refuse_proxies(headers: &HeaderMap) -> Handled<()> {
    if (headers.keys()).any(|name| FORWARDING_HEADERS.contains(&name.as_str())) {
        let message =
            "This server answers no proxy; see its --token-file or --allow-unauthenticated";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(())
}
