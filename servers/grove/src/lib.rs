//! Grove Wrap: an MCP server for the repository that a developer is working in.
//!
//! [`tools`] is the server's manual. It reaches the outside only through back ends.

mod budget;
mod commit_format;
mod config;
pub mod tools;

use grove_mcp::{Server, ServerBuilder};
use grove_mcp_common::git::Git;

pub use crate::config::Config;
use crate::tools::git;

const INSTRUCTIONS: &str = "Tools for the git repository that this server was started in. \
    Paths are relative to the repository's root. Look at the status and the diff before you commit. \
    Nothing here can force a push, delete a branch or rewrite history.";

/// The server's identity, which is known before any configuration is read.
pub fn builder() -> ServerBuilder {
    Server::builder("Grove Wrap", env!("CARGO_PKG_VERSION")).instructions(INSTRUCTIONS)
}

/// Adds the tools and their back ends. Runs no child process.
pub fn assemble(builder: ServerBuilder, config: Config, git: Git) -> ServerBuilder {
    builder
        .state(config)
        .state(git)
        .tool::<git::grove_git_status>()
        .tool::<git::grove_git_log>()
        .tool::<git::grove_git_diff>()
        .tool::<git::grove_git_commit>()
        .tool::<git::grove_git_push>()
}
