//! The real binary on the real git, each test with its own home, repository and bare remote.

#![allow(clippy::unwrap_used, reason = "helpers fail as the tests do")]
#![allow(clippy::disallowed_methods, reason = "tests set up files and programs")]

mod sandbox;
