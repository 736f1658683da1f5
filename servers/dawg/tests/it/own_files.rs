//! dawg's files in a worktree are hidden from git, and the user's are not.

use serde_json::json;

use crate::removal::worked_in;
use crate::sandbox::Sandbox;

const TASK: &str = ".dawg/worktrees/LOCAL-1/TASK.md";

fn status(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.sh(&format!(
        "git -C {folder} status --porcelain -- '*.md' '*.swp'"
    ))
}

#[test]
fn only_dawgs_own_task_file_is_hidden() {
    let (sandbox, mut agent) = worked_in("touch .dawg-review.md");
    agent.worktree("elm");
    sandbox
        .sh("git worktree add -q ../own; touch TASK.md ../own/TASK.md .dawg/worktrees/elm/TASK.md");
    for folder in [".", "../own", ".dawg/worktrees/elm"] {
        assert_eq!(status(&sandbox, folder), "?? TASK.md", "{folder}");
    }
    assert_eq!(status(&sandbox, ".dawg/worktrees/LOCAL-1"), "");
}

#[test]
fn the_users_own_rules_hold_in_a_worktree_and_a_change_to_them_is_followed() {
    let (sandbox, _) = worked_in("touch a.swp");
    for (rules, expected) in [
        (
            "mkdir -p ~/.config/git; printf '*.swp' > ~/.config/git/ignore",
            "",
        ),
        (
            "git config --global core.excludesFile '~/rules'",
            "?? a.swp",
        ),
        ("echo '*.swp' > ~/rules", ""),
    ] {
        sandbox.sh(rules);
        assert_eq!(
            status(&sandbox, ".dawg/worktrees/LOCAL-1"),
            expected,
            "{rules}"
        );
    }
}

#[test]
fn the_users_own_rules_hold_after_the_project_has_moved() {
    let (sandbox, _) = worked_in("mkdir -p ~/.config/git; echo '*.key' > ~/.config/git/ignore");
    sandbox.agent().settled("LOCAL-1");
    let staged = sandbox.sh(
        r#"top=$PWD; mv "$top" ~/moved; cd ~/moved; git worktree repair .dawg/worktrees/LOCAL-1
        cd .dawg/worktrees/LOCAL-1; touch a.key; git add -A; git diff --cached --name-only"#,
    );
    assert_eq!(staged, ".env");
}

#[test]
fn beside_a_projects_ignore_file_the_task_file_shows_but_is_no_work() {
    for script in [
        "echo .env > .gitignore",
        "echo .env >> .gitignore",
        "echo .env > .gitignore; git add -A",
    ] {
        let (sandbox, mut agent) = worked_in(&format!("touch .dawg-review.md; {script}"));
        sandbox.configure(json!({"allowAgentCommits": true}));
        agent.ok("commit", json!({"id": "LOCAL-1", "message": "Ignore"}));
        assert_eq!(
            sandbox.sh("git ls-tree --name-only LOCAL-1; git show LOCAL-1:.gitignore"),
            ".gitignore\noak.txt\n.env"
        );
        assert_eq!(status(&sandbox, ".dawg/worktrees/LOCAL-1"), "?? TASK.md");
        assert_eq!(agent.settled("LOCAL-1")["hasUncommitted"], false);
        let removed = agent.ok("remove_worktree", json!({"id": "LOCAL-1"}));
        assert!(removed["savedRef"].is_null());
    }
}

#[test]
fn the_lines_in_the_shared_exclude_file_are_taken_back() {
    let (sandbox, _) = worked_in("true");
    sandbox.write(
        ".git/info/exclude",
        "# Ours\n*.log\n/.dawg-*.md\n/TASK.md\n*.db\n",
    );
    sandbox
        .sh("rm -f .git/worktrees/LOCAL-1/own-* .dawg/worktrees/LOCAL-1/.gitignore; touch TASK.md");
    drop(sandbox.agent());
    assert_eq!(
        sandbox.read(".git/info/exclude"),
        "# Ours\n*.log\n*.db\n/.dawg-?*.md\n"
    );
    assert_eq!(status(&sandbox, "."), "?? TASK.md");
    assert_eq!(status(&sandbox, ".dawg/worktrees/LOCAL-1"), "");
}

#[test]
fn a_users_own_task_file_in_a_worktree_is_work_like_any_other() {
    let own = "Regenerate the types, which are generated\n";
    let (sandbox, mut agent) = worked_in("true");
    sandbox.write(TASK, own);
    agent.ok("get_task_context", json!({"worktreeId": "LOCAL-1"}));
    assert_eq!(sandbox.read(TASK), own);
    let refusal = agent.fails(
        "remove_worktree",
        json!({"id": "LOCAL-1"}),
        "uncommitted_changes",
    );
    assert!(refusal.ends_with("TASK.md"), "{refusal}");
}

#[test]
fn an_edit_to_dawgs_task_file_is_set_aside() {
    let (sandbox, mut agent) = worked_in("echo 'My plan' >> TASK.md");
    for _ in 0..2 {
        agent.ok("get_task_context", json!({"worktreeId": "LOCAL-1"}));
    }
    assert!(!sandbox.read(TASK).contains("My plan"));
    sandbox.sh(&format!("echo 'My next' >> {TASK}"));
    agent.ok("remove_worktree", json!({"id": "LOCAL-1"}));
    assert_eq!(
        sandbox.sh("tail -qn 1 .dawg/removed/*/TASK.md | sort"),
        "My next\nMy plan"
    );
}
