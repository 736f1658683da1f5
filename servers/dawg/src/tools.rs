//! The tools, by area.

#![forbid(clippy::disallowed_methods)]

pub(crate) mod dev_servers;
pub(crate) mod git;
pub(crate) mod hooks;
pub(crate) mod issues;
pub(crate) mod project;
pub(crate) mod tasks;
pub(crate) mod worktrees;

use grove_mcp::grove_type;

/// The result of a tool that has nothing more to say.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Done {
    /// Always true: a failure is an error.
    pub success: bool,
}

const DONE: Done = Done { success: true };
