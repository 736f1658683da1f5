use serde_json::json;

use crate::sandbox::{Sandbox, column};

#[test]
fn lists_every_kind_of_change() {
    let repo = Sandbox::new();
    assert_eq!(repo.ok("status", json!({}))["is_clean"], true);
    repo.sh("echo a > ash; echo e > elm; git add .; git commit -m more
        git mv oak.txt 'old oak.txt'; rm ash; echo b >> elm; git add elm; echo c >> elm
        mkdir new; touch new/a new/b");
    assert_eq!(
        repo.ok("status", json!({})),
        json!({
            "branch": "main", "upstream": "origin/main", "ahead": 1, "behind": 0, "is_clean": false,
            "staged": [{"status": "M", "path": "elm"}, {"status": "R", "path": "old oak.txt"}],
            "unstaged": [{"status": "D", "path": "ash"}, {"status": "M", "path": "elm"}],
            "untracked": ["new/"],
        })
    );
}

#[test]
fn a_conflict_on_a_detached_head_is_unstaged() {
    let repo = Sandbox::new();
    repo.sh(
        "echo a > oak.txt; git commit -am a; git checkout --detach HEAD~
        echo b > oak.txt; git commit -am b; ! git merge main",
    );
    let status = repo.ok("status", json!({}));
    assert_eq!(status["branch"], "(detached)");
    assert_eq!(status["upstream"], json!(null));
    assert_eq!(column(&status["unstaged"], "status"), ["U"]);
    assert_eq!(
        column(&repo.ok("diff", json!({}))["files"], "path"),
        ["oak.txt"]
    );
    repo.refused(
        "commit",
        json!({"message": "fix: merge"}),
        "unresolved_conflicts",
    );
    repo.sh("git checkout --ours oak.txt");
    repo.ok(
        "commit",
        json!({"message": "fix: merge", "files": "oak.txt"}),
    );
    assert_eq!(repo.sh("git rev-list --merges --count HEAD"), "1");
}

#[test]
fn long_lists_are_cut_and_say_so() {
    let repo = Sandbox::new();
    for number in 0..600 {
        repo.write(&format!("{number:0100}"), "");
    }
    let status = repo.ok("status", json!({}));
    assert_eq!(status["truncated"], true);
    assert!((400..600).contains(&status["untracked"].as_array().unwrap().len()));
}

#[test]
fn the_repository_is_the_one_that_holds_the_working_directory() {
    let mut repo = Sandbox::new();
    repo.sh("mkdir deep ../plain; git worktree add ../linked; echo bark | tee -a oak.txt ../linked/oak.txt");
    for folder in ["work tree/deep", "linked"] {
        repo.cwd = repo.home(folder);
        assert_eq!(
            column(&repo.ok("status", json!({}))["unstaged"], "path"),
            ["oak.txt"]
        );
        repo.ok(
            "commit",
            json!({"message": "fix: bark", "files": "oak.txt"}),
        );
        assert_eq!(repo.sh("git status --porcelain"), "");
    }
    repo.cwd = repo.home("plain");
    let error = repo.confirmed_call("status", json!({}), 1);
    assert_eq!(error["error"], "Not a git repository");
}
