//! Back ends that the grove-mcp servers share, each written once.
//!
//! This crate is internal to the servers and makes no promise of a stable API. It needs Unix.

pub mod address;
pub mod git;
pub mod github;
pub mod http;
pub mod outside;
pub mod process;
