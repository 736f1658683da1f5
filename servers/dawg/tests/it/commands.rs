//! `dawg init` and `dawg task`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn config(sandbox: &Sandbox) -> Value {
    sandbox.read(".dawg/config.json").parse().unwrap()
}

#[test]
fn init_offers_what_it_detects_stages_it_and_runs_once() {
    let sandbox = Sandbox::new();
    sandbox.sh("touch bun.lock package.json; git push -q origin main:develop");
    assert!(sandbox.type_in(&["init"], "\r\n\r\nbun start\r\n").0);
    let config = config(&sandbox);
    let chosen =
        ["projectDir", "baseBranch", "startCommand", "installCommand"].map(|key| &config[key]);
    assert_eq!(
        json!(chosen),
        json!([".", "origin/develop", "bun start", "bun install"])
    );
    assert_eq!(
        sandbox.sh("git diff --cached --name-only"),
        ".dawg/.gitignore\n.dawg/config.json"
    );

    let (succeeded, text) = sandbox.type_in(&["init", "--yes"], "");
    assert!(!succeeded && text.contains("exists already"), "{text}");
}

#[test]
fn init_needs_git_but_neither_a_remote_nor_node() {
    let sandbox = Sandbox::new();
    sandbox.sh("git remote remove origin && git branch -m trunk");
    assert!(sandbox.type_in(&["init", "--yes"], "").0);
    assert_eq!(
        json!([
            config(&sandbox)["baseBranch"],
            config(&sandbox)["startCommand"]
        ]),
        json!(["trunk", ""])
    );

    sandbox.sh("rm -rf .git .dawg");
    let (succeeded, text) = sandbox.type_in(&["init", "--yes"], "");
    assert!(
        !succeeded && text.contains("Not a git repository"),
        "{text}"
    );
}

#[test]
fn task_lists_links_and_goes_on_after_a_failure() {
    let sandbox = Sandbox::new();
    ["LOCAL-1", "LOCAL-2"]
        .iter()
        .for_each(|id| sandbox.task(id));
    assert!(
        sandbox
            .type_in(&["task"], "")
            .1
            .contains("local\tLOCAL-2\ttodo\tPlant an elm\n")
    );

    let (succeeded, text) = sandbox.type_in(&["task", "local", "9", "1"], "");
    assert!(!succeeded && text.contains("Not ready: 9\n"), "{text}");
    assert!(
        sandbox
            .type_in(&["task", "local", "2"], "link\nLOCAL-1\n")
            .0
    );
    assert!(
        sandbox
            .read(".dawg/worktrees/LOCAL-1/TASK.md")
            .starts_with("# LOCAL-2 ")
    );
    assert_eq!(
        sandbox.agent().settled("LOCAL-1")["localIssueId"],
        "LOCAL-2"
    );
}

#[test]
fn the_pages_flags_apply_to_no_other_command() {
    let mut sandbox = Sandbox::new();
    let (succeeded, text) = sandbox.type_in(&["mcp", "--port=0"], "");
    assert!(!succeeded && text.contains("--port does not go"), "{text}");

    sandbox.env.push(("DAWG_AUTO_INIT", "1".into()));
    let (succeeded, text) = sandbox.type_in(&["init", "--yes"], "");
    assert!(succeeded, "{text}");
}
