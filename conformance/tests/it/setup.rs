//! What a case finds in its scratch folder and its environment.

use std::path::Path;

use crate::check::{Folder, exits, fails, is_refused, passes, server};

#[test]
fn files_come_from_the_case_its_includes_and_its_neighbours() {
    let folder = Folder::with_case(
        r#"include shared/notes.setup
        call read {"path": "{{home}}/a/notes"}
        returns "one\n\n  # two\n"
        call read {"path": "data/deep/b"}
        returns "copied""#,
    );
    let setup = "file {{home}}/a/notes\n  | one\n  |\n  |   # two\ncopy tree data";
    folder.write("shared/notes.setup", setup);
    folder.write("shared/tree/deep/b", "copied");
    folder.replay(&[], 0, &["2 passed"]);
}

#[test]
fn a_repository_has_a_bare_remote_and_stable_ids() {
    passes(
        r#"repository
        run git commit --allow-empty -m "first one"
        call git {"line": "push origin main"}
        returns ""
        run git -C {{remote}} log "--format=%s %an %at"
        prints
          | first one Test 1767268800"#,
    );
}

#[test]
fn a_database_is_made_from_a_script() {
    passes(
        r#"sql db/site.db
          | create table t (name text);
          | insert into t values ('oak');
        call sql {"path": "db/site.db", "query": "select name from t"}
        returns "oak""#,
    );
}

#[test]
fn a_server_gets_the_variables_that_it_is_given_and_no_others() {
    let folder = Folder::with_case(
        r#"args --root {{work}} "two words"
        env OWN {{home}}
        call started {"variable": "OWN"}
        returns {"args": ["first", "--root", "{{work}}", "two words"], "value": "{{home}}"}
        call started {"variable": "HOME"}
        returns {"value": "{{scratch}}/home", ...}
        call started {"variable": "PASSED"}
        returns {"value": "on", ...}
        call started {"variable": "PRIVATE"}
        returns {"value": null, ...}"#,
    );
    let mut command = folder.command();
    command.envs([("PASSED", "on"), ("PRIVATE", "kept")]);
    command
        .args(["--env", "PASSED", "--"])
        .arg(server())
        .arg("first");
    exits(&mut command, 0, &["2 passed"]);
}

#[test]
fn steps_are_counted_from_the_first_message() {
    fails("file a \"\"\ncall echo\nreturns 1", &["step 1 (call echo)"]);
}

#[test]
fn the_scratch_folder_is_removed() {
    let folder = Folder::with_case("file a \"\"\ncall echo\nreturns \"other\"");
    let temporary = folder.path().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    exits(
        folder
            .command()
            .env("TMPDIR", &temporary)
            .arg("--")
            .arg(server()),
        1,
        &[],
    );
    assert_eq!(temporary.read_dir().unwrap().count(), 0);
}

#[test]
fn a_set_up_stays_in_the_scratch_folder() {
    let elsewhere = Folder::with_case("");
    let outside = elsewhere.path().join("planted");
    for path in [&outside, Path::new("../up")] {
        is_refused(
            &format!("file {path:?} \"\"\ncall echo"),
            "inside the scratch folder",
        );
    }
    assert!(!outside.exists());
}

#[test]
fn a_command_that_fails_blames_the_server_only_once_it_runs() {
    is_refused(
        "run git log\ncall echo",
        "case.transcript:2: `git log` failed",
    );
    is_refused(
        "sql a.db \"oops\"\ncall echo",
        "case.transcript:2: the set-up failed",
    );
    let call = "call echo\nreturns \"\"\n";
    fails(&format!("{call}run git log"), &["not a git repository"]);
    fails(
        &format!("{call}run echo a\nprints \"b\\n\""),
        &[":4: step 2 (run echo)", "-  | b\n+  | a"],
    );
    passes(&format!(
        "{call}poll run sh -c \"echo >> n; grep -c '' n\"\nprints \"3\\n\""
    ));
}
