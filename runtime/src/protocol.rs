//! JSON-RPC and MCP, whatever the transport.
//!
//! `tools/call` is decoded and answered here, since it is the one method whose speed matters.
//! Every other request goes to rmcp, which only `sdk` names.

mod connection;
mod decode;
mod encode;
mod job;
mod methods;
mod outbox;
mod peer;
#[cfg(feature = "client")]
mod relayed;
mod request;
mod revision;
mod round;
mod sdk;
mod seal;
mod session;

pub(crate) use self::connection::{Connection, Route};
pub(crate) use self::decode::{MAX_MESSAGE_BYTES, Message, decode, oversized};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::peer::{Peer, Question};
pub(crate) use self::seal::Seal;
pub use self::seal::UsedAnswers;
#[cfg(any(feature = "client", feature = "http"))]
pub(crate) use self::{decode::RequestId, revision::Revision};
#[cfg(feature = "http")]
pub(crate) use self::{
    encode::{Reply, RpcError},
    outbox::Verdict,
    request::Mirror,
};
