//! Servers on the network, over each transport.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::check::{Folder, HARNESS, exits, is_refused, server};

const URLS: [&str; 3] = [
    "http://127.0.0.1:{port}/mcp",
    "http://127.0.0.1:{port}/sse",
    "ws://127.0.0.1:{port}/mcp",
];

const SIGN_IN: &str = r#"env PROVIDER {{upstream}}
http GET /authorize
respond 303
header Location {{next:text}}
http GET {{next}}
respond 302
header Location "http://client.test/back?code={{code:text}}&state=s"
http POST /token {"code": "{{code}}", "note": "a & b"}
header Content-Type application/x-www-form-urlencoded
respond 200 {"access_token": "{{access:text}}"}
upstream GET /user
respond 200
token {{access}}
"#;

const WHOAMI: &str = "call whoami\nreturns \"robin\"\n";

fn network_server() -> PathBuf {
    server().with_file_name("network-server")
}

#[track_caller]
fn replays(entries: &str, code: i32, phrases: &[&str]) {
    let folder = Folder::with_case(entries);
    let mut command = folder.command();
    command.args(URLS.iter().flat_map(|url| ["--url", url]));
    command.arg("--").arg(network_server()).arg("{port}");
    exits(&mut command, code, phrases);
}

#[test]
fn a_case_signs_in_changes_caller_and_restarts_on_each_transport() {
    let wren = "call whoami\nreturns \"wren\"\n";
    let case = format!("{SIGN_IN}{WHOAMI}token token-of-wren\n{wren}restart\n{wren}");
    replays(&case, 0, &["6 passed, 0 failed"]);
}

#[test]
fn a_changed_reply_fails_on_each_transport() {
    let phrases = ["over http", "over sse", "over websocket", "0 passed"];
    replays(&format!("token token-of-wren\n{WHOAMI}"), 1, &phrases);
}

#[test]
fn a_missing_token_is_named() {
    replays(WHOAMI, 1, &["HTTP 401", "--token", "0 passed, 6 failed"]);
}

#[test]
fn the_token_may_come_from_the_environment() {
    let folder = Folder::with_case(WHOAMI);
    let mut command = folder.command();
    command.env("GROVE_CONFORMANCE_TOKEN", "token-of-robin");
    command.args(["--url", URLS[0], "--"]).arg(network_server());
    exits(command.arg("{port}"), 0, &["2 passed"]);
}

#[test]
fn a_different_response_or_upstream_request_fails_the_step() {
    for (old, new, phrase) in [
        ("respond 303", "respond 200", "differs at $.status"),
        ("state=s", "state=t", "differs at $.headers.location"),
        ("access_token", "token", "$.body.token"),
        ("GET /user", "GET /me", "an upstream request differs"),
        ("GET {{next}}", "GET {{upstream}}/", "not on the server"),
    ] {
        replays(&SIGN_IN.replace(old, new), 1, &[phrase, "0 passed"]);
    }
}

#[test]
fn effects_are_audited_when_the_harness_starts_the_server() {
    let case = "token token-of-wren\ncall peek\nreturns \"Done.\"";
    replays(case, 1, &["`peek` is read-only", "work/trace", "0 passed"]);
}

#[test]
fn a_case_runs_only_on_the_transports_that_it_can() {
    let case = format!("transports SSE\ntoken token-of-robin\n{WHOAMI}");
    replays(&case, 0, &["2 passed, 0 failed"]);
    is_refused(SIGN_IN, "written for other transports");
    is_refused("transports pigeon", "unknown transport `pigeon`");
}

#[test]
fn a_server_that_never_listens_fails_with_its_stderr() {
    let folder = Folder::with_case(WHOAMI);
    let mut command = folder.command();
    command.args(["--url", URLS[0], "--", "sh", "-c", "echo why >&2; exit 3"]);
    exits(&mut command, 1, &["before it listened", "    why"]);
}

#[test]
fn the_url_and_the_command_have_to_agree() {
    let folder = Folder::with_case(WHOAMI);
    let mut command = folder.command();
    exits(command.args(["--url", URLS[0]]), 2, &["give the command"]);
    folder.replay(&["--url", "http://127.0.0.1:0/mcp"], 2, &["write {port}"]);
    folder.replay(&["--url", "ftp://127.0.0.1:{port}"], 2, &["http, https"]);
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_bare_url_says_what_was_not_covered() {
    let folder = Folder::with_case(WHOAMI);
    folder.write("own.transcript", format!("transcript 1\nargs -v\n{WHOAMI}"));
    let mut server = Command::new(network_server());
    server.arg("0").env_clear().env("HOME", folder.path());
    let mut server = Running(server.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let url = URLS[0].replace("{port}", &lines.next().unwrap().unwrap());

    let mut command = folder.command();
    command.args(["own.transcript", "--url", &url, "--token", "token-of-robin"]);
    let phrases = ["effects were not audited", "skipped own.", "2 passed"];
    exits(&mut command, 0, &phrases);
}

#[test]
fn check_passes_over_each_transport_and_needs_the_token() {
    let folder = Folder::with_case("");
    let check = |url, token, code, phrase| {
        let mut command = Command::new(HARNESS);
        (command.current_dir(folder.path()).env_clear()).env("HOME", folder.path());
        command.args(["check", "--url", url, "--token", token, "--"]);
        exits(command.arg(network_server()).arg("{port}"), code, &[phrase]);
    };
    for url in URLS {
        check(url, "token-of-robin", 0, "2026-07-28");
        check(url, "token-of-nobody", 1, "HTTP 401");
    }
}

#[test]
fn only_a_redirect_that_keeps_the_origin_and_the_method_is_followed() {
    let folder = Folder::with_case(&format!("token token-of-robin\n{WHOAMI}"));
    for (url, code, phrase) in [
        ("http://127.0.0.1:{port}/moved", 0, "2 passed"),
        ("http://127.0.0.1:{port}/moved/sse", 0, "2 passed"),
        ("ws://127.0.0.1:{port}/moved", 0, "2 passed"),
        ("http://127.0.0.1:{port}/elsewhere", 1, "HTTP 307"),
        ("http://127.0.0.1:{port}/circle", 1, "HTTP 307"),
        ("http://127.0.0.1:{port}/see-other", 1, "HTTP 303"),
    ] {
        let mut command = folder.command();
        command.args(["--url", url, "--"]).arg(network_server());
        exits(command.arg("{port}"), code, &[phrase]);
    }
}

#[test]
fn check_wants_no_oauth_metadata_from_a_server_with_static_tokens() {
    let folder = Folder::with_case("");
    let mut command = Command::new(HARNESS);
    (command.current_dir(folder.path()).env_clear()).env("HOME", folder.path());
    command.args(["check", "--url", URLS[0], "--token", "token-of-robin", "--"]);
    let output = command
        .arg(network_server())
        .arg("{port}")
        .output()
        .unwrap();
    let report = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{report}");
    for word in ["oauth", "well-known", "authorization"] {
        assert!(!report.to_lowercase().contains(word), "{report}");
    }
}
