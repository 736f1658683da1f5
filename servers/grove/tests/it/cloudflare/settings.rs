use serde_json::json;

use super::{SETTINGS, call};
use crate::sandbox::Sandbox;

#[test]
fn resources_are_read_however_the_file_was_saved() {
    let repo = Sandbox::without_commits();
    for settings in [
        "[databases.a]\nname = 'x'\nid = '1'\n[kv_namespaces.b]\nid = '2'\n[[r2_buckets]]\nname = 'c'",
        "\u{feff}[Databases.a]\r\n\r\nmigrations_dir = 'm'\r\n[KV_NAMESPACES.b]\r\n[[R2_Buckets]]\r\nName = ' c '\r\n",
        "databases.a = {}\nkv_namespaces.b = { id = '' }\nr2_buckets = [{ name = 'c' }, { name = '' }]",
    ] {
        repo.write(SETTINGS, settings);
        let expected = json!({
            "databases": ["a"], "kv_namespaces": ["b"], "r2_buckets": ["c"], "agent_mode": true,
        });
        assert_eq!(call(repo.server(), "status", &json!({})), Ok(expected));
    }
}

#[test]
fn nothing_is_configured_without_a_file() {
    let repo = Sandbox::without_commits();
    let mut server = repo.server();
    server.arg("--local");
    assert_eq!(
        call(server, "health", &json!({})),
        Ok(json!({"services": []}))
    );
}

#[test]
fn a_mistake_in_a_resource_is_given_its_line() {
    let repo = Sandbox::without_commits();
    for settings in [
        "[git]\n[databases.a]\nid = 7",
        "[git]\n[kv_namespaces]\ncache = 'abc'",
        "[git]\n[[r2_buckets]]\nname = ['c']",
    ] {
        repo.write(SETTINGS, settings);
        let output = repo
            .server()
            .args(["call", "grove_status"])
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr.contains("gw.toml, line 3: "), "{stderr}");
    }
}
