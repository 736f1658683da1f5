//! The workspace and search tools. `cargo xtask interop workspaces` runs the real pnpm and npm.

mod bindings;
mod packages;
mod scripts;
mod search;

use std::process::Command;

use serde_json::Value;

use crate::sandbox::Sandbox;

fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::without_commits();
    for (path, content) in files {
        sandbox.write(path, content);
    }
    sandbox
}

#[track_caller]
fn ok(sandbox: &Sandbox, tool: &str, arguments: Value) -> Value {
    call(sandbox.server(), tool, arguments, 0)
}

/// The message of a call that has to fail with `code`.
#[track_caller]
fn refused(sandbox: &Sandbox, tool: &str, arguments: Value, code: &str) -> String {
    let error = call(sandbox.server(), tool, arguments, 1);
    assert_eq!(error["code"], code, "{error}");
    error["error"].as_str().unwrap().to_owned()
}

#[track_caller]
fn call(mut server: Command, tool: &str, arguments: Value, exit: i32) -> Value {
    let call = ["call", &format!("grove_{tool}"), &arguments.to_string()];
    let output = server.args(call).output().unwrap();
    assert_eq!(output.status.code(), Some(exit), "{arguments}: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}
