//! Write an MCP server as plain async functions, with safety tiers that are enforced.
//!
//! ```no_run
//! use grove_mcp::prelude::*;
//!
//! /// Add two numbers.
//! #[grove_tool(tier = "read")]
//! async fn add(a: i32, b: i32) -> i64 {
//!     i64::from(a) + i64::from(b)
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Server::builder("calculator", "1.0.0").tool::<add>().run()
//! }
//! ```
//!
//! Start with [`grove_tool`], then [`ServerBuilder`] and [`TestClient`].

mod caller;
mod cli;
mod content;
mod context;
mod error;
mod middleware;
mod output;
mod permit;
mod protocol;
mod schema;
mod server;
mod testing;
mod tier;
mod tool;
mod transport;

/// Lets an implementation of this crate's traits have async methods.
pub use async_trait::async_trait;
/// Makes an async function a tool.
///
#[doc = include_str!("tool/guide.md")]
pub use grove_mcp_macros::grove_tool;
/// Makes a struct or enum usable as a tool's argument or result.
///
/// It derives `Serialize`, `Deserialize` and `JsonSchema`, with no dependency on serde or schemars
/// in your own crate. `#[serde(..)]` and `#[schemars(..)]` attributes work as usual, and doc
/// comments become descriptions.
pub use grove_mcp_macros::grove_type;
pub use serde_json::{Value, json};

pub use crate::caller::Caller;
pub use crate::cli::NoFlags;
pub use crate::content::Content;
pub use crate::context::Context;
pub use crate::error::{Error, Result, ResultExt};
pub use crate::middleware::{
    AuditLog, AuditRecord, AuditSink, Call, Middleware, Next, Outcome, PermissionFilter, RateLimit,
    RateLimiter, ResultGuard, Secrets,
};
pub use crate::output::ToolOutput;
pub use crate::permit::{DangerousPermit, WritePermit};
pub use crate::server::{ProviderCall, Server, ServerBuilder, ToolProvider};
pub use crate::testing::TestClient;
pub use crate::tier::{Rule, Tier};
pub use crate::tool::{FromOutput, Request, Tool, ToolSpec};

/// A JSON object, such as a call's arguments.
pub type JsonObject = serde_json::Map<String, Value>;

/// What a file of tools usually needs.
pub mod prelude {
    pub use crate::{
        Caller, Content, Context, DangerousPermit, Error, Result, ResultExt, Server, ServerBuilder,
        ToolOutput, WritePermit, grove_tool, grove_type,
    };
}

/// Support for generated code. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use {schemars, serde};

    pub use crate::tool::definition::{Definition, doc};
    pub use crate::tool::inject::{
        DangerousTier, FromState, Inject, Invocation, ReadTier, Running, WriteTier,
    };
    pub use crate::tool::parameter::{Codec, json, object};
    pub use crate::tool::returns::{Fallible, NoSchema, Returns, SchemaOf, succeeded};
}

/// Locks a mutex whose data stays valid whatever a panicking holder was doing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct ReadmeExamples;
