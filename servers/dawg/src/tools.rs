//! The tools, by area.

pub mod dev_servers;
pub mod git;
pub mod hooks;
pub mod issues;
pub mod project;
pub mod tasks;
pub mod worktrees;

use grove_mcp::grove_type;

/// The result of a tool that has nothing more to say.
#[grove_type]
#[derive(Debug)]
pub struct Done {
    /// Always true: a failure is an error.
    pub success: bool,
}

const DONE: Done = Done { success: true };
