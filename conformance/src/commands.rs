//! The subcommands of the `grove-conformance` program. Not part of the API.

pub mod check;
pub mod record;
pub mod replay;

use std::env::{self, VarError};

/// Gives `--token` without showing it in the list of processes.
const TOKEN_VARIABLE: &str = "GROVE_CONFORMANCE_TOKEN";

/// Whether the server passed, or why the command could not run.
type Verdict = Result<bool, Box<dyn std::error::Error>>;

/// Reads `NAME=VALUE`, or a `NAME` that has its value here.
fn variable(text: &str) -> Result<(String, String), VarError> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Ok((text.to_owned(), env::var(text)?)),
    }
}
