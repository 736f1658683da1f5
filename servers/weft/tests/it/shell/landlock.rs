//! Confinement. On a kernel without Landlock these tests fail: they are never skipped.

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use landlock::{AccessFs, Ruleset, RulesetAttr};

use super::Fixture;

#[tokio::test]
async fn an_allowed_program_reaches_only_what_is_listed() {
    let weft = Fixture::new(
        &["cat", "cp", "echo", "ln", "ls", "rm"],
        |config, scratch| {
            for name in ["outside", "readable", "writable"] {
                fs::write(scratch.path().join(name), name).unwrap();
            }
            config.tools.exec.read_paths = vec![scratch.path().join("readable")];
            config.tools.exec.write_paths = vec![scratch.path().join("writable")];
        },
    );
    let line = "echo a > $TMPDIR/a && cp $TMPDIR/a a && cp a ../writable && cat ../readable a";
    assert_eq!(weft.exec(line).await.stdout, "readablea\n");

    for line in [
        "cat ../outside",
        "ls ..",
        "cp a ../outside",
        "cp a ../new",
        "cp a ../readable",
        "rm ../outside",
        "ln -s ../outside link && cat link",
        "name=../outside; echo a > $name",
    ] {
        let exit = weft.exec(line).await;
        assert_ne!(exit.exit_code, 0, "is Landlock missing? {line}");
        assert!(exit.stderr.contains("Permission denied"), "{exit:?}");
    }
    // The server itself is not confined.
    assert_eq!(fs::read(weft.path("outside")).unwrap(), b"outside");
}

#[tokio::test]
async fn a_listed_path_that_becomes_a_link_gives_no_further_reach() {
    let weft = Fixture::new(&["cat", "ln", "rmdir"], |config, scratch| {
        fs::write(scratch.path().join("outside"), "secret").unwrap();
        let cache = scratch.path().join("work/cache");
        fs::create_dir(&cache).unwrap();
        config.tools.exec.write_paths = vec![cache];
    });
    assert_eq!(
        weft.exec("rmdir cache && ln -s .. cache").await.exit_code,
        0
    );
    let exit = weft.exec("cat ../outside").await;
    assert!(exit.stderr.contains("Permission denied"), "{exit:?}");
}

#[tokio::test]
async fn git_and_cargo_work_once_given_their_paths() {
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let weft = Fixture::new(&["cargo", "cd", "git"], |config, _| {
        let exec = &mut config.tools.exec;
        exec.timeout = Some(300);
        exec.read_paths = vec![toolchain.into()];
        let path = format!("{}/bin:{}", toolchain.display(), env!("PATH"));
        exec.env.insert("PATH".into(), path);
    });
    let line = "cargo new -q acorn && cd acorn && cargo run -q --offline && git add . \
        && git -c user.name=Test -c user.email=test@example.com commit -qm Plant \
        && git log --format=%s";
    let exit = weft.exec(line).await;
    assert_eq!(exit.stdout, "Hello, world!\nPlant\n", "{}", exit.stderr);
}

#[test]
fn without_landlock_start_up_says_so_and_redirections_are_still_checked() {
    let scratch = tempfile::tempdir().unwrap();
    let work = scratch.path().join("work");
    fs::create_dir(&work).unwrap();
    let call = |line: &str| {
        let arguments = serde_json::json!({"command": line}).to_string();
        let output = Command::new(env!("CARGO_BIN_EXE_weft"))
            .args(["call", "exec_shell", &arguments])
            .current_dir(&work)
            .env_clear()
            .env("HOME", scratch.path())
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let notice = "Landlock is not available";
    assert!(!call("true").contains(notice), "this kernel lacks Landlock");

    thread::scope(|scope| {
        scope.spawn(|| {
            use_up_landlock();
            assert!(call("echo a > inside").contains(notice));
            assert!(call("echo a > ../outside").contains("leaves the workspace"));
            assert!(call("a=../outside; echo a > $a").contains("without Landlock"));

            fs::create_dir(scratch.path().join(".clawft")).unwrap();
            let strict = r#"{"tools": {"restrictToWorkspace": true}}"#;
            fs::write(scratch.path().join(".clawft/config.json"), strict).unwrap();
            assert!(call("true").contains("rejected: tools.restrictToWorkspace is set"));
        });
    });
    assert!(work.join("inside").exists() && !scratch.path().join("outside").exists());
}

/// The kernel stacks only so many rulesets, so this thread's children can add none.
fn use_up_landlock() {
    let add_layer = || {
        let ruleset = Ruleset::default().handle_access(AccessFs::MakeBlock)?;
        ruleset.create()?.restrict_self()
    };
    assert!((0..100).any(|_| add_layer().is_err()));
}
