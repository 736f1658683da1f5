use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, column};

/// A repository in which both a commit and a push would succeed.
fn ready_to_write() -> Sandbox {
    let repo = Sandbox::new();
    repo.sh("git commit --allow-empty -m second; echo bark >> oak.txt");
    repo
}

fn call(tool: &str, arguments: Value) -> Value {
    let params = json!({"name": format!("grove_git_{tool}"), "arguments": arguments});
    json!({"method": "tools/call", "params": params})
}

fn writes(confirm: bool) -> [Value; 2] {
    let commit = json!({"message": "fix: bark", "files": "oak.txt", "confirm": confirm});
    [
        call("commit", commit),
        call("push", json!({"confirm": confirm})),
    ]
}

/// Serves `requests` on stdio. Returns the replies in the same order, and the audit log, sorted.
fn session(repo: &Sandbox, flags: &[&str], requests: &[Value]) -> (Vec<Value>, Vec<String>) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut server = repo.server();
    server.args(flags).arg("--audit-log").arg(log.path());
    let server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let initialize = json!({"method": "initialize", "params": {
        "protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }});
    for (id, request) in [&initialize].into_iter().chain(requests).enumerate() {
        let mut request = request.clone();
        (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(id));
        writeln!(server.stdin.as_ref().unwrap(), "{request}").unwrap();
    }
    let mut replies = json_lines(&server.wait_with_output().unwrap().stdout);
    replies.sort_by_key(|reply| reply["id"].as_u64());
    assert_eq!(replies.len(), 1 + requests.len());

    let records = json_lines(&fs::read(log.path()).unwrap());
    let summary =
        |record: &Value| format!("{} {}", record["tool"], record["outcome"]).replace('"', "");
    let mut audit: Vec<_> = records.iter().map(summary).collect();
    audit.sort();
    (replies.split_off(1), audit)
}

fn json_lines(bytes: &[u8]) -> Vec<Value> {
    let values = serde_json::Deserializer::from_slice(bytes).into_iter();
    values.map(Result::unwrap).collect()
}

#[test]
fn an_unconfirmed_write_changes_nothing() {
    let repo = ready_to_write();
    let before = repo.state();
    let (replies, audit) = session(&repo, &[], &writes(false));
    for reply in replies {
        assert_eq!(reply["result"]["isError"], true);
        assert!(
            reply.to_string().contains("confirmation_required"),
            "{reply}"
        );
    }
    assert_eq!(repo.state(), before);
    assert_eq!(
        audit,
        ["grove_git_commit refused", "grove_git_push refused"]
    );
}

#[test]
fn read_only_hides_and_refuses_both_writes() {
    let repo = ready_to_write();
    let before = repo.state();
    let [commit, push] = writes(true);
    let requests = [json!({"method": "tools/list"}), commit, push];
    let (replies, audit) = session(&repo, &["--read-only"], &requests);
    let mut listed = column(&replies[0]["result"]["tools"], "name");
    listed.retain(|name| name.starts_with("grove_git_"));
    listed.sort_unstable();
    let reads = ["diff", "log", "prep", "status"];
    assert_eq!(listed, reads.map(|name| format!("grove_git_{name}")));
    assert_eq!(replies[1]["error"]["code"], -32602);
    assert_eq!(replies[2]["error"]["code"], -32602);
    assert_eq!(repo.state(), before);
    assert_eq!(
        audit,
        ["grove_git_commit refused", "grove_git_push refused"]
    );
}

#[test]
fn every_call_is_audited() {
    let [commit, push] = writes(true);
    let requests = [
        commit,
        push,
        call("diff", json!({"base": "missing"})),
        call("log", json!({"limit": "many"})),
        call("status", json!({})),
    ];
    assert_eq!(
        session(&ready_to_write(), &[], &requests).1,
        [
            "grove_git_commit ok",
            "grove_git_commit started",
            "grove_git_diff error",
            "grove_git_log refused",
            "grove_git_push ok",
            "grove_git_push started",
            "grove_git_status ok",
        ]
    );
}

#[test]
fn simultaneous_commits_all_land() {
    let repo = Sandbox::new();
    let commits = ["ash", "elm", "fir"].map(|file| {
        repo.write(file, file);
        call(
            "commit",
            json!({"message": "feat: add", "files": file, "confirm": true}),
        )
    });
    session(&repo, &[], &commits);
    assert_eq!(
        repo.sh("git rev-list --count HEAD; git status --porcelain"),
        "4"
    );
}

#[test]
fn no_path_leads_outside() {
    let repo = Sandbox::new();
    repo.sh(
        "mkdir '../work tree 2'; echo hush | tee ../secret '../work tree 2/secret'; ln -s .. up",
    );
    let absolute = repo.home("secret");
    for path in [
        "../secret",
        "a/../../secret",
        "../work tree 2/secret",
        "..",
        absolute.to_str().unwrap(),
    ] {
        repo.refused("diff", json!({"file": path}), "path_outside_repository");
        repo.refused(
            "commit",
            json!({"message": "fix: a", "files": path}),
            "path_outside_repository",
        );
    }
    assert_eq!(repo.ok("diff", json!({"file": "up/secret"}))["diff"], "");
    repo.refused(
        "commit",
        json!({"message": "fix: a", "files": "up/secret"}),
        "stage_failed",
    );
    repo.refused("diff", json!({"file": "a/".repeat(3000)}), "path_too_long");
}

#[test]
fn an_absolute_path_may_reach_the_repository_through_a_link() {
    let repo = ready_to_write();
    repo.sh("ln -s 'work tree' ../link");
    for path in ["work tree/oak.txt", "link/oak.txt"] {
        let diff = repo.ok("diff", json!({"file": repo.home(path)}));
        assert_eq!(column(&diff["files"], "path"), ["oak.txt"]);
    }
}
