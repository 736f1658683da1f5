//! The inherited commands, on a server that is only ever on the network.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

fn printed(args: &[&str]) -> String {
    let home = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mycelium"));
    let output = command
        .args(args)
        .env_clear()
        .env("HOME", home.path())
        .output();
    let output = output.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn config_gives_the_url_that_users_add() {
    for (args, url) in [
        (&["config"][..], "http://127.0.0.1:8787/mcp"),
        (
            &["config", "--listen=127.0.0.1:9000"],
            "http://127.0.0.1:9000/mcp",
        ),
        (
            &["config", "--public-url=https://mycelium.example/"],
            "https://mycelium.example/mcp",
        ),
    ] {
        assert_eq!(
            printed(args).parse::<Value>().unwrap(),
            json!({"mcpServers": {"mycelium": {"type": "http", "url": url}}})
        );
    }
}

#[test]
fn config_refuses_a_public_url_that_serve_would() {
    for (url, cause) in [
        ("https://mycelium.example/mcp", "cannot have a path"),
        ("http://mycelium.example", "has to be https"),
    ] {
        let refusal = printed(&["config", "--public-url", url]);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn help_offers_its_own_way_to_listen_and_no_other() {
    let help = printed(&["serve", "--help"]);
    assert!(
        help.contains("--listen") && help.contains("--read-only"),
        "{help}"
    );
    assert!(
        !help.contains("--http") && !help.contains("--token-file"),
        "{help}"
    );
}

#[test]
fn call_has_no_user() {
    let result = printed(&["call", "mycelium_context"]);
    assert!(result.contains("not_signed_in"), "{result}");
}
