//! Removing a worktree loses no work.

use serde_json::json;

use crate::sandbox::{Agent, Sandbox};

/// With the worktree `LOCAL-1`, in which `script` has run.
pub(crate) fn worked_in(script: &str) -> (Sandbox, Agent) {
    let sandbox = Sandbox::new();
    sandbox.task("LOCAL-1");
    sandbox.write(".env", "A=1");
    assert!(sandbox.type_in(&["task", "local", "1"], "create").0);
    sandbox.sh(&format!("cd .dawg/worktrees/LOCAL-1; {script}"));
    let agent = sandbox.agent();
    (sandbox, agent)
}

#[test]
fn dawgs_own_files_are_no_dirt_and_the_branch_stays() {
    let (sandbox, mut agent) = worked_in("test -e TASK.md -a -e .env");
    for _ in 0..2 {
        assert_eq!(
            agent.ok("remove_worktree", json!({"id": "LOCAL-1"})),
            json!({"success": true})
        );
    }
    assert_eq!(
        agent.ok("list_worktrees", json!({})),
        json!({"worktrees": []})
    );
    assert_eq!(sandbox.sh("git branch --list LOCAL-1"), "LOCAL-1");
    agent.fails(
        "read_issue_notes",
        json!({"worktreeId": "LOCAL-1"}),
        "no_linked_issue",
    );
}

#[test]
fn uncommitted_work_is_refused_by_name_and_saved_by_force() {
    let (sandbox, mut agent) = worked_in("echo bark > oak.txt; mkdir new; echo leaf > 'new/é l m'");
    let refusal = agent.fails(
        "remove_worktree",
        json!({"id": "LOCAL-1"}),
        "uncommitted_changes",
    );
    assert!(refusal.ends_with(": new/é l m, oak.txt"), "{refusal}");

    let removed = agent.ok("remove_worktree", json!({"id": "LOCAL-1", "force": true}));
    let saved = removed["savedRef"].as_str().unwrap();
    assert_eq!(
        sandbox.sh(&format!("git show {saved}:oak.txt '{saved}:new/é l m'")),
        "bark\nleaf"
    );
    assert_eq!(
        sandbox.sh("git rev-parse LOCAL-1"),
        sandbox.sh("git rev-parse main")
    );
    assert!(!sandbox.root.join(".dawg/worktrees/LOCAL-1").exists());
}

#[test]
fn work_that_git_status_hides_counts_too() {
    for script in [
        "git update-index --assume-unchanged oak.txt; echo bark > oak.txt",
        "git config status.showUntrackedFiles no; touch new",
        "git switch -q --detach; git commit -q --allow-empty -m Loose",
        "echo B=2 >> .env",
        "git update-ref refs/worktree/own $(git commit-tree -m Own HEAD^{tree})",
        "echo bark > oak.txt; git -c sequence.editor='echo break >' rebase -qi --autostash HEAD",
    ] {
        let (_sandbox, mut agent) = worked_in(script);
        agent.fails(
            "remove_worktree",
            json!({"id": "LOCAL-1"}),
            "uncommitted_changes",
        );
    }
}

#[test]
fn force_overrides_neither_a_lock_nor_what_it_cannot_save() {
    for (script, code) in [
        ("git worktree lock --reason Mine .", "worktree_locked"),
        ("git init -q inner; touch inner/work", "nested_work"),
        ("rm .git", "not_a_worktree"),
    ] {
        let (sandbox, mut agent) = worked_in(script);
        agent.fails(
            "remove_worktree",
            json!({"id": "LOCAL-1", "force": true}),
            code,
        );
        assert_eq!(sandbox.read(".dawg/worktrees/LOCAL-1/oak.txt"), "roots\n");
    }
}

#[test]
fn a_clean_submodule_is_no_obstacle() {
    let add = r#"git submodule add -q "$HOME/remote.git" inner; git commit -qm Graft"#;
    let (_sandbox, mut agent) = worked_in(add);
    let removed = agent.ok("remove_worktree", json!({"id": "LOCAL-1"}));
    assert_eq!(removed, json!({"success": true}));
}

#[test]
fn the_loose_commits_of_a_worktree_that_was_deleted_by_hand_get_a_ref() {
    for (tool, arguments) in [
        ("remove_worktree", json!({"id": "LOCAL-1"})),
        ("create_worktree", json!({"branch": "LOCAL-1"})),
    ] {
        let (sandbox, mut agent) = worked_in(
            "git switch -q --detach; git commit -q --allow-empty -m Loose; rm -r ../LOCAL-1",
        );
        agent.ok(tool, arguments);
        if tool == "create_worktree" {
            agent.settled("LOCAL-1");
        }
        assert_eq!(
            sandbox.sh("git for-each-ref --format='%(subject)' refs/dawg"),
            "Loose"
        );
    }
}

const WITH_SUBMODULE: &str = r#"git submodule add -q "$HOME/remote.git" inner; git commit -qm Graft
    git -C inner switch -q --detach; git -C inner commit -q --allow-empty -m Only"#;

#[test]
fn a_submodules_commit_that_only_a_tag_holds_is_not_deleted() {
    for ending in ["", "git submodule deinit -q inner"] {
        let (sandbox, mut agent) = worked_in(&format!(
            "{WITH_SUBMODULE}; git -C inner tag own; git -C inner switch -q main; {ending}"
        ));
        let removed = agent.ok("remove_worktree", json!({"id": "LOCAL-1"}));
        assert!(removed["keptFolder"].is_string());
        assert_eq!(kept_history(&sandbox, "own"), "Only");
    }
}

#[test]
fn the_submodules_of_a_worktree_that_was_moved_or_deleted_by_hand_keep_their_history() {
    for ending in ["rm -r ../LOCAL-1", "mv ../LOCAL-1 ~/moved"] {
        for (tool, arguments) in [
            ("remove_worktree", json!({"id": "LOCAL-1"})),
            ("create_worktree", json!({"branch": "LOCAL-1"})),
        ] {
            let (sandbox, mut agent) = worked_in(&format!("{WITH_SUBMODULE}; {ending}"));
            agent.ok(tool, arguments);
            if tool == "create_worktree" {
                assert_eq!(agent.settled("LOCAL-1")["status"], "stopped");
            }
            assert_eq!(kept_history(&sandbox, "HEAD"), "Only");
            let feed = sandbox.read(".dawg/activity.json");
            assert!(feed.contains(".dawg/removed/LOCAL-1-"), "{feed}");
        }
    }
}

/// The subject of a commit of the submodule `inner`, read as the manual says.
fn kept_history(sandbox: &Sandbox, commit: &str) -> String {
    sandbox.sh(&format!(
        "cd .dawg/removed/*/.git-modules/inner
        git --git-dir=. --work-tree=. log -1 --format=%s {commit} --"
    ))
}

#[test]
fn force_during_a_conflict_saves_what_was_staged() {
    let (sandbox, mut agent) = worked_in(
        "echo theirs > oak.txt; git stash -q; echo ours > oak.txt; git commit -qam Ours
        git stash pop -q || git stash drop -q
        echo staged > elm.txt; git add elm.txt; echo later | tee elm.txt > oak.txt",
    );
    let removed = agent.ok("remove_worktree", json!({"id": "LOCAL-1", "force": true}));
    let saved = removed["savedRef"].as_str().unwrap();
    let last = format!("$(git rev-parse {saved}^@ | tail -n 1)");
    assert_eq!(
        sandbox.sh(&format!("git show {saved}:elm.txt {last}:elm.txt")),
        "later\nstaged"
    );
    let history = sandbox.sh(&format!("git log -m -p {saved}"));
    assert!(history.contains("+theirs"), "{history}");
}
