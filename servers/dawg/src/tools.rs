//! The tools, by area.

#![forbid(clippy::disallowed_methods)]

mod dev_servers;
mod git;
mod hooks;
mod issues;
mod project;
mod tasks;
mod worktrees;

use grove_mcp::{Toolset, grove_type};

/// Every tool, in the order in which they are listed.
pub(crate) fn all() -> Toolset {
    Toolset::from_iter([
        issues::toolset(),
        worktrees::toolset(),
        dev_servers::toolset(),
        git::toolset(),
        tasks::toolset(),
        hooks::toolset(),
        project::toolset(),
    ])
}

/// The result of a tool that has nothing more to say.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Done {
    /// Always true: a failure is an error.
    pub success: bool,
}

const DONE: Done = Done { success: true };
