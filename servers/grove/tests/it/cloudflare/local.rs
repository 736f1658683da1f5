use std::os::unix::fs::symlink;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use grove_mcp::TestClient;
use grove_mcp_server::{Config, Flags, Setup, assemble, builder};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::{SETTINGS, call, configured};
use crate::sandbox::Sandbox;

const STATE: &str = ".wrangler/state";
const INDEX: &str = "v3/kv/miniflare-KVNamespaceObject/\
    29794f897406f44e30a182dcaaa22fd904672423dd1229ec6d0c9d4fe72b4917.sqlite";
const BLOBS: &str = "v3/kv/0000000000000000000000000000000a/blobs";

/// Makes a namespace under `state` in which the key `k` has `value`.
fn put(repo: &Sandbox, state: &str, value: impl AsRef<[u8]>) -> Connection {
    repo.write(&format!("{state}/{BLOBS}/ab"), value);
    repo.write(&format!("{state}/{INDEX}"), "");
    let index = Connection::open(repo.cwd.join(state).join(INDEX)).unwrap();
    let fill = "CREATE TABLE _mf_entries (key TEXT PRIMARY KEY, blob_id, expiration, metadata);
        INSERT INTO _mf_entries VALUES ('k', 'ab', NULL, NULL)";
    index.execute_batch(fill).unwrap();
    index
}

fn get(repo: &Sandbox, flags: &[&str]) -> Result<Value, Value> {
    let mut server = repo.server();
    server.arg("--local").args(flags);
    call(server, "kv_get", &json!({"key": "k"}))
}

#[test]
fn the_state_is_beside_the_configuration_under_its_preview_id() {
    for (file, text) in [
        (
            "wrangler.toml",
            "\u{feff}[[kv_namespaces]]\r\nid = 'live'\r\npreview_id = 'ID'\r\n",
        ),
        (
            "wrangler.jsonc",
            "\u{feff}// Ours.\r\n{\"kv_namespaces\": [{\"id\": \"live\", \"preview_id\": \"ID\"},]}",
        ),
    ] {
        let mut repo = configured();
        repo.write(SETTINGS, "kv_namespaces.Cache.id = 'live'");
        repo.write(file, text.replace("ID", "0000000000000000000000000000000a"));
        repo.write("src/index.ts", "");
        put(&repo, STATE, "1");
        repo.cwd.push("src");
        assert_eq!(get(&repo, &[]).unwrap()["value"], 1, "{file}");

        repo.write(&format!("../{file}"), "\n{ = 'hush'");
        let error = get(&repo, &[]).unwrap_err()["error"].to_string();
        assert!(error.contains(file) && error.contains("line 2"), "{error}");
    }
}

#[test]
fn persist_to_names_another_folder() {
    let repo = configured();
    put(&repo, "shared", "1");
    assert_eq!(get(&repo, &[]).unwrap_err()["code"], "no_local_data");
    assert_eq!(get(&repo, &["--persist-to=shared"]).unwrap()["value"], 1);
}

#[test]
fn a_value_that_cannot_be_shown_whole_says_so() {
    let repo = configured();
    put(&repo, STATE, b"a\xff");
    let expected = json!({"key": "k", "value": "a\u{fffd}", "size": 2, "binary": true});
    assert_eq!(get(&repo, &[]), Ok(expected));

    // Its start is JSON too, but not the same.
    put(&repo, STATE, format!("0.{}e9", "1".repeat(1 << 20)));
    let entry = get(&repo, &[]).unwrap();
    assert!(entry["value"].as_str().unwrap().starts_with("0.111"));
    assert_eq!(entry["size"], (1 << 20) + 4);
    assert_eq!(entry["truncated"], true);
}

#[test]
fn a_row_cannot_lead_to_a_file_elsewhere() {
    let repo = configured();
    let index = put(&repo, STATE, "1");
    repo.write("../private", "hush");
    let private = repo.home("private");
    symlink(&private, repo.cwd.join(STATE).join(BLOBS).join("cd")).unwrap();
    for blob in [private.to_str().unwrap(), "cd"] {
        let update = "UPDATE _mf_entries SET blob_id = ?1";
        index.execute(update, [blob]).unwrap();
        assert_eq!(get(&repo, &[]).unwrap_err()["code"], "local_data_unusable");
    }
}

#[test]
fn json_whose_numbers_would_be_rounded_stays_text() {
    let repo = configured();
    let text = r#"{"ids": [123456789012345678901]}"#;
    put(&repo, STATE, text);
    assert_eq!(get(&repo, &[]).unwrap()["value"], text);
}

#[test]
fn a_purge_that_times_out_waiting_for_wrangler_deletes_nothing_later() {
    let repo = configured();
    let index = put(&repo, STATE, "1");
    let line = Flags::augment_args(clap::Command::new("grove"));
    let setup = Setup {
        folder: repo.cwd.clone(),
        config: Config::from_file(&repo.cwd.join(SETTINGS)).unwrap(),
        flags: Flags::from_arg_matches(&line.get_matches_from(["grove", "--local"])).unwrap(),
    };
    index.execute_batch("BEGIN IMMEDIATE").unwrap();

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let client = TestClient::new(assemble(builder(), setup).unwrap()).unwrap();
        let arguments = json!({"key": "k", "confirm": true});
        let purge = client.call_json("grove_cache_purge", arguments);
        let an_hour_passes = async {
            for _ in 0..360 {
                std::thread::sleep(Duration::from_millis(1));
                tokio::time::advance(Duration::from_secs(10)).await;
            }
        };
        let (outcome, ()) = tokio::join!(purge, an_hour_passes);
        assert_eq!(outcome.unwrap_err().code(), "timed_out");
        index.execute_batch("ROLLBACK").unwrap();
    });
    // This waits for the purge's thread.
    drop(runtime);
    assert_eq!(get(&repo, &[]).unwrap()["value"], 1);
}
