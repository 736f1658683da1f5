//! Serves the repository that holds the working directory.

use std::process::ExitCode;

use grove_mcp::{NoFlags, ServerBuilder};
use grove_mcp_common::git::Git;
use grove_mcp_server::{Config, assemble, builder};

fn main() -> ExitCode {
    builder().run_with(async |builder: ServerBuilder, _: NoFlags| {
        Ok(assemble(builder, Config::load()?, Git::new(".")))
    })
}
