//! JSON-RPC and MCP, whatever the transport.
//!
//! `tools/call` is decoded and answered here, since it is the one method whose speed matters.
//! Every other request goes to rmcp, which only `sdk` names.

mod connection;
mod decode;
mod encode;
mod outbox;
mod peer;
mod request;
mod revision;
mod sdk;

pub(crate) use self::connection::Connection;
pub(crate) use self::decode::{MAX_MESSAGE_BYTES, Message, decode, oversized};
pub(crate) use self::outbox::Outbox;
pub(crate) use self::peer::Peer;
