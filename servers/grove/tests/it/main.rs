//! The real binary on the real git, each test with its own home, repository and bare remote.

#![allow(clippy::unwrap_used, reason = "helpers fail as the tests do")]
#![allow(clippy::disallowed_methods, reason = "tests set up files and programs")]

mod commit;
mod config;
mod diff;
mod environment;
mod guards;
mod log;
mod push;
mod sandbox;
mod status;
