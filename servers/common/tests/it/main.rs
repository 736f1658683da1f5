//! Tests on real child processes. git is tested through the tools of `grove-mcp-server`.

#![allow(clippy::unwrap_used, reason = "helpers fail as the tests do")]

mod http;
mod process;
