//! Keeps a port that needs no token to the user who runs the server.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode};
use grove_mcp_peer::Lookup;
use tokio::net::TcpStream;

use super::refusal::{Handled, Refusal};
use crate::{Error, Result};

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

/// How a connection stands with the rule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// The rule is not in force: tokens decide, or the operator has let everyone in.
    Anyone,
    Owner,
    OtherUser,
}

impl OwnerOnly {
    pub(super) fn at(listening: SocketAddr) -> Result<Self> {
        Lookup::open(listening).map(Self).map_err(|error| {
            let message = format!("This system cannot say which user connects to {listening}");
            Error::new("unauthenticated", message)
                .with_hint("Give --token-file, or --allow-unauthenticated to serve them all.")
                .with_cause(error)
        })
    }

    pub(super) fn access(&mut self, stream: &TcpStream) -> Access {
        let ends = stream
            .local_addr()
            .and_then(|local| Ok((local, stream.peer_addr()?)));
        match ends.and_then(|(local, peer)| self.0.is_same_user(local, peer)) {
            Ok(true) => Access::Owner,
            Ok(false) => Access::OtherUser,
            Err(error) => {
                tracing::debug!("a connection's user is not known: {error}");
                Access::OtherUser
            }
        }
    }
}

impl Access {
    pub(super) fn check(self, headers: &HeaderMap) -> Handled<()> {
        let is_forwarded =
            || (headers.keys()).any(|name| FORWARDING_HEADERS.contains(&name.as_str()));
        let message = match self {
            Self::OtherUser => {
                "This server answers only the user who runs it; see its --token-file"
            }
            Self::Owner if is_forwarded() => {
                "This server answers no proxy unless it requires a token; see its --token-file"
            }
            Self::Owner | Self::Anyone => return Ok(()),
        };
        Err(Refusal::new(StatusCode::FORBIDDEN, message))
    }
}
