use serde_json::json;

use crate::sandbox::Sandbox;

const SETTINGS: &str = "../.grove/gw.toml";

#[test]
fn the_format_is_read_however_the_file_was_saved() {
    let repo = Sandbox::new();
    let saved_forms = [
        "[git]\ncommit_format = \"simple\"\n",
        "\u{feff}[git]\r\n\r\n  commit_format='simple' # für alle\r\n",
        "[Git]\nCommit_Format = \"Simple \"",
        "git.commit_format = 'NONE'\n[tui]\nunknown = 1\n[[r2_buckets]]\nname = 'a'\n",
    ];
    for settings in saved_forms {
        repo.write(SETTINGS, settings);
        repo.write("oak.txt", settings);
        let result = repo.ok("commit", json!({"message": "--amend", "files": "oak.txt"}));
        assert_eq!(result["message"], "--amend");
    }
    assert_eq!(repo.sh("git rev-list --count HEAD"), "5");
    for settings in ["", "[git]\n", "[git]\ncommit_format = ''"] {
        repo.write(SETTINGS, settings);
        repo.refused(
            "commit",
            json!({"message": "plain"}),
            "invalid_commit_message",
        );
    }
}

#[test]
fn a_file_from_powershell_is_read_in_a_home_with_accents() {
    let repo = Sandbox::new();
    let settings = "\u{feff}[[r2_buckets]]\r\nname = 'médias'\r\n".encode_utf16();
    repo.write(
        "../chez Zoë/.grove/gw.toml",
        Vec::from_iter(settings.flat_map(u16::to_le_bytes)),
    );
    let mut server = repo.server();
    server.env("HOME", repo.home("chez Zoë"));
    let output = server.args(["call", "grove_status"]).output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("médias"),
        "{output:?}"
    );
}

#[test]
fn all_that_the_gw_command_line_writes_loads() {
    let repo = Sandbox::new();
    repo.write(SETTINGS, include_str!("gw.toml"));
    assert_eq!(repo.ok("status", json!({}))["branch"], "main");
}

#[test]
fn a_broken_file_stops_the_server_and_is_not_quoted() {
    let repo = Sandbox::new();
    for (settings, cause) in [
        (
            &b"[git]\ncommit_format = 'fancy'"[..],
            "line 2: commit_format must be",
        ),
        (b"[todoist]\n\napi_token = 'hush", "line 3"),
        (b"[github]\n\nrate_limit_warn_threshold = 'few'", "line 3"),
        (b"[git]\n\n\n[databases]\nlattice = 1", "line 5"),
        (b"\xff\xfe[\0g", "it is not UTF-16LE at line 1"),
        (b"[git]\r\n\r\n# f\xfcr hush", "it is not UTF-8 at line 3"),
    ] {
        repo.write(SETTINGS, settings);
        let output = repo.call("status", &json!({}));
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(
            stderr.contains("gw.toml") && stderr.contains(cause),
            "{stderr}"
        );
        assert!(!stderr.contains("hush"), "{stderr}");
    }
}
