//! The server is killed at each step of a commit: before each run of git, and in each hook.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::sandbox::Sandbox;

const MAX_STEPS: usize = 100;
const HOOKS: [&str; 6] = [
    "post-index-change",
    "prepare-commit-msg",
    "commit-msg",
    "reference-transaction",
    "post-commit",
    "pre-push",
];

/// Each program that the server starts leads a process group, so `kill 0` ends git and its hook.
const KILL: &str = r#"echo >> ~/steps
    [ "$(wc -l < ~/steps)" -eq "$FATAL_STEP" ] || exit 0
    kill -KILL "$(cat ~/server)"
    [ "$GIT_SURVIVES" = true ] || kill -KILL 0"#;

/// Holds a lock until it and its children have ended, for the test to wait on.
const WRAPPER: &str = r#"exec 9>> ~/running; flock --shared 9
    echo $PPID > ~/server
    ~/bin/step"#;

/// One line for the commit, the remote, the index, the upstream and git's lock files.
const STATE: &str = r#"unset GIT_INDEX_FILE; echo $(
    git log --format=%T; echo /; git -C ../remote.git log --format=%T main; echo /
    git ls-files --stage; echo /; git config branch.main.remote; find .git -name '*lock' | sort)"#;

/// `ash.md` is to be named, `fir` is staged, and the hook changes what is committed.
fn repository(step: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.sh(
        "git branch --unset-upstream; echo node_modules > .git/info/exclude
        echo ASH > ash.md; echo fir > fir; git add fir",
    );
    let git = repo.sh("command -v git");
    repo.script("../bin/step", step);
    repo.script("../bin/git", &format!("{WRAPPER}\nexec '{git}' \"$@\""));
    let prettier = format!("{WRAPPER}\necho ash > ash.md; ~/bin/step");
    repo.script("node_modules/.bin/prettier", &prettier);
    for hook in HOOKS {
        repo.hook(hook, "~/bin/step");
    }
    let tidy = "~/bin/step; echo tidy > oak.txt; git add oak.txt; ~/bin/step";
    repo.hook("pre-commit", tidy);
    repo
}

fn check(tool: &str, by_hand: &str, git_survives: bool) {
    let twin = repository(&format!("({STATE}) >> ~/states"));
    twin.sh(&format!("~/bin/step; {by_hand}; ~/bin/step"));
    let states = twin.sh("cat ~/states");
    let plain = BTreeSet::from_iter(states.lines());

    let mut seen = BTreeSet::new();
    for step in 1..=MAX_STEPS {
        let repo = repository(KILL);
        let arguments = json!({"message": "feat: plant", "files": "ash.md", "confirm": true});
        let mut server = repo.server();
        server
            .env("PATH", repo.search_path())
            .env("FATAL_STEP", step.to_string())
            .env("GIT_SURVIVES", git_survives.to_string())
            .args(["call", tool, &arguments.to_string()]);
        let output = server.output().unwrap();
        repo.sh("flock --timeout 120 ~/running rm -r .git/hooks");

        let state = repo.sh(STATE);
        assert!(plain.contains(&*state), "step {step}: {state}\n\n{states}");
        if output.status.signal().is_none() {
            assert_eq!(Some(&*state), states.lines().last(), "{output:?}");
            assert!(step > HOOKS.len() && seen.len() > 1, "{step}: {seen:?}");
            return;
        }
        assert!(!(git_survives && state.contains("lock")), "step {step}");
        seen.insert(state);
        assert_next_commit_undoes_nothing(&repo, step);
    }
    panic!("{tool} takes over {MAX_STEPS} steps");
}

fn assert_next_commit_undoes_nothing(repo: &Sandbox, step: usize) {
    repo.sh("find .git -name '*.lock' -delete");
    repo.write("elm", "elm");
    repo.ok("commit", json!({"message": "feat: more", "files": "elm"}));
    let changes = repo.sh("git log -2 --format= --patch");
    for undone in ["deleted file", "-tidy"] {
        assert!(!changes.contains(undone), "step {step}: {changes}");
    }
    assert_eq!(repo.sh("git show HEAD:fir HEAD:elm"), "fir\nelm");
}

const COMMIT: &str = "git add ash.md; git commit -m 'feat: plant'";
const SHIP: &str = "echo ash > ash.md; git add ash.md; git commit -m 'feat: plant'
    git push --set-upstream origin main";

#[test]
fn a_commit_is_killed_and_git_survives() {
    check("grove_git_commit", COMMIT, true);
}

#[test]
fn a_commit_is_killed_with_its_git() {
    check("grove_git_commit", COMMIT, false);
}

#[test]
fn a_ship_is_killed_and_git_survives() {
    check("grove_git_ship", SHIP, true);
}

#[test]
fn a_ship_is_killed_with_its_git() {
    check("grove_git_ship", SHIP, false);
}

#[test]
fn the_next_commit_waits_for_a_git_that_has_outlived_its_server() {
    let repo = Sandbox::new();
    repo.sh("touch ash elm");
    let hook = r#"rm "$0"; kill -KILL "$(cut -d ' ' -f 4 /proc/$PPID/stat)"; sleep 2"#;
    repo.hook("pre-commit", hook);
    let first = json!({"message": "feat: ash", "files": "ash", "confirm": true});
    assert!(repo.call("commit", &first).status.signal().is_some());
    repo.sh("rm -f .git/index.lock");
    repo.ok("commit", json!({"message": "feat: elm", "files": "elm"}));
    assert_eq!(
        repo.sh("git log -2 --format=%s --name-status; git status --porcelain"),
        "feat: elm\n\nA\telm\nfeat: ash\n\nA\tash"
    );
}
