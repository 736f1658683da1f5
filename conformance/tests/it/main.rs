//! The harness, run as its users run it, against the scripted server in `tests/support`.

// Clippy's allowance for tests does not reach their helpers.
#![allow(clippy::unwrap_used)]

mod bless;
mod check;
mod command_line;
mod conversation;
mod coverage;
mod effects;
mod faults;
mod matching;
mod network;
mod recording;
mod requirements;
mod setup;
mod surface;
mod syntax;
mod upstream;
mod validation;
