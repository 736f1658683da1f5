use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::{call, ok, repository};
use crate::sandbox::{Sandbox, column};

/// A workspace whose npm is `script`, in which `app` depends on `lib`.
fn workspace(script: &str) -> Sandbox {
    let sandbox = repository(&[
        (
            "package.json",
            r#"{"workspaces": ["*"], "scripts": {"lint": "x", "build": "x"}}"#,
        ),
        (
            "app/package.json",
            r#"{"name": "@grove/app", "scripts": {"build": "x", "test": "x", "test:run": "x"},
                "dependencies": {"lib": "*"}}"#,
        ),
        (
            "lib/package.json",
            r#"{"scripts": {"build": "x", "test": "x"}}"#,
        ),
        ("../bin/npm", &format!("#!/bin/sh\n{script}\n")),
    ]);
    sandbox.sh("chmod +x ../bin/npm");
    sandbox
}

#[track_caller]
fn run(sandbox: &Sandbox, flags: &[&str], tool: &str, mut arguments: Value, exit: i32) -> Value {
    let mut server = sandbox.server();
    server.env("PATH", sandbox.search_path()).args(flags);
    arguments["confirm"] = true.into();
    call(server, tool, arguments, exit)
}

#[test]
fn a_package_is_found_by_name_by_folder_or_from_within() {
    let mut sandbox = workspace(r#"echo "${PWD##*/} $* $CI $GW_AGENT_MODE""#);
    sandbox.cwd.push("app");
    for package in ["@grove/app", "app", "./app/", ""] {
        let tested = run(&sandbox, &[], "test_run", json!({"package": package}), 0);
        assert_eq!(tested["output"], "app run test:run true 1", "{package}");
    }
    for package in ["..", "--help", "grove"] {
        let error = run(&sandbox, &[], "test_run", json!({"package": package}), 1);
        assert_eq!(error["code"], "unknown_package", "{package}");
    }
}

#[test]
fn a_flood_of_output_keeps_the_end_of_both_streams() {
    let sandbox = workspace("echo cause >&2; seq 100000; exit 1");
    let built = run(&sandbox, &[], "build", json!({"package": "lib"}), 0);
    assert_eq!(built["success"], false);
    let output = built["output"].as_str().unwrap();
    assert!(output.starts_with("[earlier output left out]\n") && output.ends_with("100000\ncause"));
}

#[test]
fn ci_runs_dependencies_first_and_the_root_only_where_no_member_has_a_script() {
    let sandbox = workspace(r#"echo "${PWD##*/} $2" >> ~/ran; [ "$2" != test ]"#);
    let pipeline = run(&sandbox, &[], "ci", json!({}), 0);
    assert_eq!(pipeline["passed"], false);
    assert_eq!(pipeline["steps"][2]["failed_packages"], json!(["lib"]));
    let ran = "work tree lint\nlib test\napp test:run\nlib build\napp build";
    assert_eq!(sandbox.sh("cat ~/ran"), ran);
}

#[test]
fn a_timeout_ends_the_whole_group_and_keeps_the_output() {
    let sandbox = workspace("echo so far; (trap '' TERM; exec sleep 300 3>~/alive) & wait");
    sandbox.sh("mkfifo ~/alive");
    let alive = sandbox.home("alive");
    let (closed, has_closed) = mpsc::channel();
    thread::spawn(move || closed.send(File::open(alive).unwrap().read(&mut [0]).unwrap()));

    let error = run(
        &sandbox,
        &["--script-timeout=2"],
        "build",
        json!({"package": "lib"}),
        1,
    );
    assert_eq!(error["code"], "script_timed_out");
    assert!(error.to_string().contains("so far"), "{error}");
    assert_eq!(has_closed.recv_timeout(Duration::from_secs(60)), Ok(0));
}

#[test]
fn ci_goes_on_after_a_step_times_out() {
    let sandbox = workspace(r#"[ "$2" != lint ] || sleep 300"#);
    let steps = &run(&sandbox, &["--script-timeout=2"], "ci", json!({}), 0)["steps"];
    assert_eq!(
        (&steps[0]["passed"], &steps[0]["error"]),
        (&json!(false), &json!("timeout"))
    );
    assert_eq!(column(steps, "step"), ["lint", "check", "test", "build"]);
}

#[test]
fn a_dev_server_counts_only_in_its_own_repository() {
    let (ours, other) = (
        repository(&[("wrangler", "echo up; read line")]),
        repository(&[]),
    );
    let mut server = std::process::Command::new("sh");
    server.args(["wrangler", "dev"]).current_dir(&ours.cwd);
    let mut server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(server.stdout.take().unwrap())
        .read_line(&mut String::new())
        .unwrap();

    let status = ok(&ours, "dev_status", json!({}));
    assert_eq!(status["processes"], 1);
    assert_eq!(status["servers"][0]["pid"], server.id());
    assert_eq!(ok(&other, "dev_status", json!({}))["running"], false);
    server.wait().unwrap();
    assert_eq!(ok(&ours, "dev_status", json!({}))["running"], false);
}

#[test]
#[cfg(target_os = "linux")]
fn a_timeout_also_ends_what_has_left_the_group() {
    let sandbox = workspace("exec 9> ~/alive; flock 9; setsid sleep 100 & wait");
    let flags = ["--script-timeout=2"];
    let error = run(&sandbox, &flags, "build", json!({"package": "lib"}), 1);
    assert_eq!(error["code"], "script_timed_out");
    sandbox.sh("flock --timeout 30 ~/alive true");
}

#[test]
fn a_script_gets_only_the_credentials_that_it_is_granted() {
    let mut sandbox = workspace("echo ${GH_TOKEN:+github} ${CF_API_KEY:+cloudflare} $NPM_TOKEN");
    sandbox.env = vec![
        ("GH_TOKEN", "acorn-token"),
        ("CF_API_KEY", "acorn-key"),
        ("NPM_TOKEN", "npm"),
    ];
    for (flags, seen) in [(&[][..], "npm"), (&["--script-env=GH_TOKEN"], "github npm")] {
        let built = run(&sandbox, flags, "build", json!({"package": "lib"}), 0);
        assert_eq!(built["output"], seen);
    }
}
