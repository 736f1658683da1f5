//! What the transcripts cannot show of the Cloudflare tools: many cases of a kind, and large data.

mod hosted;
mod local;
mod settings;

use std::process::Command;

use serde_json::Value;

use crate::sandbox::Sandbox;

const SETTINGS: &str = "../.grove/gw.toml";
const RESOURCES: &str = "
    databases.lattice = { name = 'grove-engine-db', id = '00000000-0000-4000-8000-000000000001' }
    kv_namespaces.cache = { name = 'cache', id = '0000000000000000000000000000000a' }";

fn configured() -> Sandbox {
    let sandbox = Sandbox::without_commits();
    sandbox.write(SETTINGS, RESOURCES);
    sandbox
}

/// The result of `grove_{tool}`, or its error.
#[track_caller]
fn call(mut server: Command, tool: &str, arguments: &Value) -> Result<Value, Value> {
    server.args(["call", &format!("grove_{tool}"), &arguments.to_string()]);
    let output = server.output().unwrap();
    let reply = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    if output.status.success() {
        Ok(reply)
    } else {
        Err(reply)
    }
}
