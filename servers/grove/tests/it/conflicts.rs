//! Committing while a merge, or anything like one, has left conflicts.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const UNRESOLVED: &str = "unresolved_conflicts";
const FILE: &str = "docs/[a] b.md";

/// `main` and `side` have each run their script, after `base`.
fn diverged(base: &str, side: &str, main: &str) -> Sandbox {
    let repo = Sandbox::new();
    repo.sh(&format!(
        "mkdir docs; f='{FILE}'; save() {{ git add .; git commit -m $1; }}
        {base}; save base; git switch -c side
        {side}; save side; git switch main
        {main}; save main"
    ));
    repo
}

fn two_edits() -> Sandbox {
    diverged(r#"echo a > "$f""#, r#"echo b > "$f""#, r#"echo c > "$f""#)
}

fn commit(files: &str) -> Value {
    json!({"message": "fix: join", "files": files})
}

#[test]
fn markers_are_refused_until_they_are_gone() {
    for operation in [
        "git merge side",
        "git -c merge.conflictStyle=diff3 merge --squash side",
        "git rebase side",
        "git cherry-pick side",
        "git revert side",
        "git switch side; echo d | tee docs/*; git stash; git switch main; git stash pop",
        "git diff side~ side | git apply --3way",
        "echo '* -diff conflict-marker-size=32' > .git/info/attributes; git merge side",
    ] {
        let repo = two_edits();
        repo.sh(&format!("{operation} || true; git ls-files -u | grep -q ."));
        for files in [".", "docs", FILE, "oak.txt", ""] {
            let error = repo.refused("commit", commit(files), UNRESOLVED);
            assert!(error.ends_with(FILE), "{operation}: {error}");
        }
        repo.sh("git add .");
        repo.refused("commit", commit(""), UNRESOLVED);
        assert_eq!(repo.ok("prep", json!({}))["ready"], false, "{operation}");

        // What counts is what would be committed.
        repo.write(FILE, "Joined\n=======\n");
        repo.refused("commit", commit(""), UNRESOLVED);
        repo.ok("commit", commit("."));
        assert_eq!(repo.sh("git status --porcelain"), "", "{operation}");

        repo.write(FILE, "How git marks a conflict:\n<<<<<<< HEAD\n");
        repo.ok("commit", commit("."));
    }
}

#[test]
fn one_marker_is_enough_in_any_form() {
    for edit in [
        "sed -i '/^[<=]/d' docs/*",
        r"sed -i 's/$/\r/' docs/*",
        "git add .; git mv docs/* moved",
        "git add .; git restore --staged .",
        "git reset",
    ] {
        let repo = two_edits();
        repo.sh(&format!("git merge side || true; {edit}"));
        repo.refused("commit", commit("."), UNRESOLVED);
    }
}

#[test]
fn markers_that_a_file_has_of_its_own_are_no_conflict() {
    let own = r"printf '<<<<<<< HEAD\n=======\n>>>>>>> side\n\n\n\n\n%s\n'";
    let repo = diverged(
        &format!(r#"{own} a > "$f""#),
        &format!(r#"{own} b > "$f"; {own} > added"#),
        &format!(r#"{own} c > "$f""#),
    );
    repo.sh("git merge side || true");
    let error = repo.confirmed_call("commit", commit("."), 1);
    assert_eq!(error["files"], json!([FILE]), "{error}");
    repo.sh(&format!("{own} joined > '{FILE}'"));
    repo.ok("commit", commit("."));

    repo.sh(&format!("{own} > example"));
    repo.ok("commit", commit("."));
}

#[test]
fn a_conflict_without_markers_has_to_be_named() {
    for (side, main) in [
        (r#"rm "$f""#, r#"echo c > "$f""#),
        (r#"printf 'b\0' > "$f""#, r#"printf 'c\0' > "$f""#),
    ] {
        let repo = diverged(r#"echo a > "$f""#, side, main);
        repo.sh("git merge side || true");
        repo.refused("commit", commit("."), UNRESOLVED);
        repo.ok("commit", commit(FILE));
    }
}

#[test]
fn ship_neither_formats_nor_pushes_a_conflict() {
    let repo = two_edits();
    repo.sh("echo node_modules > .git/info/exclude; git merge side || true");
    repo.script("node_modules/.bin/prettier", "touch ~/formatted");
    let ship = json!({"message": "fix: join", "files": ".", "confirm": true});
    repo.refused("ship", ship.clone(), UNRESOLVED);
    repo.sh("git checkout --theirs docs");
    repo.ok("ship", ship);
    let pushed = repo.sh("git -C ../remote.git log -1 --format=%p");
    assert_eq!(pushed.split(' ').count(), 2);
}
