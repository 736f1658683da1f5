//! What `cargo xtask` shares with the example that does its heaviest work.

pub mod cargo;
pub mod conformance;
pub mod workspace;
