//! Replays transcripts against any MCP server.
//!
//! A transcript is a text file that holds one conversation with a server, and the HTTP requests
//! that the server makes meanwhile. `docs/transcripts.md` describes the format.
//!
//! In a test, name the folder of transcripts and the server's binary, which cargo gives as
//! `env!("CARGO_BIN_EXE_my-server")`:
//!
//! ```no_run
//! grove_conformance::assert_replays("transcripts", "target/debug/my-server");
//! ```
//!
//! [`Replay`] has the options, and [`Check`] needs no transcript. This crate speaks raw JSON and
//! shares no code with any MCP library, so that it cannot share their mistakes.

mod audit;
mod bless;
mod case;
mod check;
#[doc(hidden)]
pub mod commands;
mod coverage;
mod deadline;
mod endpoint;
mod error;
mod finding;
mod http;
mod junit;
mod link;
mod listener;
#[doc(hidden)]
pub mod outline;
mod pattern;
mod player;
mod process;
mod protocol;
mod record;
mod replay;
mod reply;
mod report;
mod revision;
mod scratch;
mod session;
mod stat;
mod surface;
mod upstream;
mod validation;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::check::{Check, Findings};
pub use crate::endpoint::{Endpoint, Transport};
pub use crate::error::Error;
use crate::finding::{Finding, FindingKind};
pub use crate::junit::junit;
pub use crate::replay::{Replay, assert_replays};
pub use crate::report::Report;
use crate::report::{Failure, Outcome};
pub use crate::revision::Revision;
pub use crate::surface::LOCK_FILE;

/// No update in this crate can be left half done, so a poisoned lock is still good.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
