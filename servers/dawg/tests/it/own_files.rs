//! dawg's files in a worktree are hidden from git, and the user's are not.

use serde_json::json;

use crate::removal::worked_in;
use crate::sandbox::{Sandbox, eventually};
use crate::web::Web;

const WORKTREE: &str = ".dawg/worktrees/LOCAL-1";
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

/// With no dawg left running.
fn project(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.task("LOCAL-1");
    sandbox.sh(&format!(
        "mkdir -p src ~/.config/git; echo '*.key' > ~/.config/git/ignore; touch src/lib; {script}
        git add -A; git commit -qm Grow; git push -q"
    ));
    assert!(sandbox.type_in(&["task", "local", "1"], "create").0);
    sandbox
}

/// What plain git shows and stages of new files, at the top and from a subfolder.
#[track_caller]
fn assert_only_work_is_seen(sandbox: &Sandbox, worktree: &str) {
    for folder in [".", "src"] {
        let seen = sandbox.sh(&format!(
            "cd {worktree}; test -s TASK.md; touch .dawg-review.md a.key src/b.key src/TASK.md
            cd {folder}; git status --porcelain; git add -A; git status --porcelain; git reset -q"
        ));
        assert_eq!(seen, "?? src/TASK.md\nA  src/TASK.md", "{folder}");
    }
}

#[test]
fn plain_git_sees_no_file_of_dawgs_with_or_without_a_projects_ignore_file() {
    for script in ["true", "echo '*.log' > .gitignore"] {
        let sandbox = project(script);
        assert_only_work_is_seen(&sandbox, WORKTREE);
        assert_eq!(
            sandbox.sh(&format!("ls -A {WORKTREE} | grep gitignore || :")),
            sandbox.sh("git ls-files .gitignore")
        );
        sandbox.sh("touch TASK.md .dawg-mine.md");
        assert_eq!(status(&sandbox, "."), "?? .dawg-mine.md\n?? TASK.md");
    }
}

#[test]
fn the_rules_hold_after_the_project_has_moved() {
    let sandbox = project("echo '*.log' > .gitignore");
    let moved = r#"top=$PWD; mv "$top" ~/moved; mkdir "$top"; cd ~/moved"#;
    sandbox.sh(&format!("{moved}; git worktree repair {WORKTREE}"));
    assert_only_work_is_seen(&sandbox, &format!("~/moved/{WORKTREE}"));
}

#[test]
fn a_worktree_that_is_moved_by_itself_gets_its_rules_back() {
    let sandbox = project("true");
    sandbox.sh(&format!("git worktree move {WORKTREE} ~/elsewhere"));
    sandbox.agent().ok("get_config", json!({}));
    assert_only_work_is_seen(&sandbox, "~/elsewhere");
}

/// Each change to the user's rules, and what then shows.
const CHANGES: [(&str, &str); 6] = [
    (
        "mkdir -p ~/.config/git; printf '*.swp' > ~/.config/git/ignore",
        "",
    ),
    (
        "git config --global core.excludesFile '~/rules'",
        "?? a.swp",
    ),
    ("echo '*.swp' > ~/rules", ""),
    (
        "git config --global include.path more; rm ~/rules",
        "?? a.swp",
    ),
    (
        "git config -f ~/more core.excludesFile ~/.config/git/ignore",
        "",
    ),
    ("git config core.excludesFile ''", "?? a.swp"),
];

#[test]
fn a_change_to_the_users_rules_is_followed_by_any_call_or_command() {
    let (sandbox, mut agent) = worked_in("touch a.swp");
    for (change, expected) in CHANGES {
        sandbox.sh(change);
        agent.ok("get_config", json!({}));
        assert_eq!(status(&sandbox, WORKTREE), expected, "{change}");
    }
    drop(agent);
    sandbox.sh("git config --unset core.excludesFile");
    sandbox.type_in(&["task", "local", "2"], "");
    assert_eq!(status(&sandbox, WORKTREE), "");
}

#[test]
fn a_change_to_the_users_rules_is_followed_while_dawg_is_idle() {
    let follows = |sandbox: &Sandbox, changes: &[(&str, &str)]| {
        for (change, expected) in changes {
            sandbox.sh(change);
            eventually(change, || {
                (status(sandbox, WORKTREE) == *expected).then_some(())
            });
        }
    };
    let (sandbox, agent) = worked_in("touch a.swp");
    follows(&sandbox, &CHANGES[..2]);
    drop(agent);
    let web = Web::start(&sandbox);
    follows(&sandbox, &CHANGES[2..4]);
    let _relay = sandbox.agent();
    drop(web);
    follows(&sandbox, &CHANGES[4..]);
}

#[test]
fn a_task_file_that_is_staged_by_force_is_not_committed() {
    let (sandbox, mut agent) = worked_in("echo .env > .gitignore; git add --force TASK.md");
    sandbox.configure(json!({"allowAgentCommits": true}));
    agent.ok("commit", json!({"id": "LOCAL-1", "message": "Ignore"}));
    assert_eq!(
        sandbox.sh("git ls-tree --name-only LOCAL-1"),
        ".gitignore\noak.txt"
    );
    assert_eq!(status(&sandbox, WORKTREE), "");
}

#[test]
fn the_lines_in_the_shared_exclude_file_are_taken_back() {
    let (sandbox, _) = worked_in("true");
    sandbox.write(
        ".git/info/exclude",
        "# Ours\n*.log\n/.dawg-*.md\n/TASK.md\n*.db\n",
    );
    sandbox.sh("rm -f .git/worktrees/LOCAL-1/own-*; touch TASK.md");
    drop(sandbox.agent());
    assert_eq!(sandbox.read(".git/info/exclude"), "# Ours\n*.log\n*.db\n");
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
