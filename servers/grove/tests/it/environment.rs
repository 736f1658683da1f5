use serde_json::json;

use crate::sandbox::{Sandbox, column};

const DISPLAY_SETTINGS: &str = "
[color]\nui = always\ntransport = always
[column]\nui = always
[core]\nabbrev = 20\nquotePath = true\npager = false\ncommentChar = f
[commit]\ncleanup = strip\nverbose = true
[diff]\nnoprefix = true\nmnemonicPrefix = true\ncontext = 0\nexternal = false\nrenames = false
algorithm = patience\nrelative = true\nsuppressBlankEmpty = true\norderFile = missing
[format]\npretty = oneline
[grep]\npatternType = perl
[i18n]\nlogOutputEncoding = UTF-16\ncommitEncoding = ISO-8859-1
[log]\ndate = relative\ndecorate = full\nshowSignature = true
[status]\nshort = true\nshowUntrackedFiles = no\nrenames = false\naheadBehind = false\nshowStash = true
";

#[test]
fn display_settings_and_locale_change_no_result() {
    let mut repo = Sandbox::new();
    repo.sh(
        r"printf 'a\n\nb\n' > é; git add .; git commit -m 'feat: café'
        echo x >> é; git stash; git mv oak.txt elm.txt; echo c >> é; touch new",
    );
    let read_all = |repo: &Sandbox| {
        [
            repo.ok("status", json!({})),
            repo.ok("log", json!({"author": "Ada"})),
            repo.ok("diff", json!({})),
            repo.ok("diff", json!({"staged": true})),
            repo.ok(
                "diff",
                json!({"base": "HEAD~", "head": "HEAD", "file": "é"}),
            ),
        ]
    };
    let plain = read_all(&repo);
    repo.write("../.config/git/config", DISPLAY_SETTINGS);
    repo.env = vec![
        ("LC_ALL", "de_DE.UTF-8"),
        ("LANGUAGE", "de"),
        ("TZ", "Asia/Tokyo"),
        ("GIT_DIFF_OPTS", "-u0"),
        ("GIT_DIR", "../remote.git"),
        ("GIT_EXTERNAL_DIFF", "false"),
        ("GIT_LITERAL_PATHSPECS", "1"),
    ];
    assert_eq!(read_all(&repo), plain);
    let commit = repo.ok("commit", json!({"message": "fix: crème", "files": "é"}));
    assert_eq!(commit["message"], "fix: crème");
    repo.ok("push", json!({}));
    repo.refused("push", json!({}), "nothing_to_push");
}

#[test]
fn odd_file_names_mean_themselves() {
    let repo = Sandbox::new();
    for name in [
        "two words",
        "樫 🌳",
        "-rf",
        "[id].ts",
        "*",
        ":(top)x",
        "a\"b\\c",
        "tab\tline\nend",
        "a, b",
        " edge ",
    ] {
        repo.write(name, "a\n");
        assert_eq!(repo.ok("status", json!({}))["untracked"], json!([name]));
        repo.write("oak.txt", name);
        repo.ok("commit", json!({"message": "feat: add", "files": name}));
        repo.write(name, "b\n");
        let diff = repo.ok("diff", json!({"base": "HEAD~", "file": name}));
        assert_eq!(column(&diff["files"], "path"), [name]);
        assert_eq!(
            repo.sh("git show --format= --name-only -z")
                .matches('\0')
                .count(),
            1
        );
    }
}

#[test]
fn other_encodings_are_read() {
    let repo = Sandbox::new();
    repo.write("oak.txt", b"caf\xe9\r\n");
    repo.write("utf16", b"\xff\xfea\0\n\0");
    repo.sh(r#"git add .; git -c i18n.commitEncoding=ISO-8859-1 commit -m "$(printf 'caf\351')""#);
    assert_eq!(repo.ok("log", json!({}))["commits"][0]["message"], "café");
    let diff = repo.ok("diff", json!({"base": "HEAD~"}));
    assert_eq!(
        diff["stats"],
        json!({"additions": 1, "deletions": 1, "files_changed": 2})
    );
    assert!(diff["diff"].as_str().unwrap().contains("+caf\u{fffd}\r\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_listed_and_committed_with_its_folder() {
    let repo = Sandbox::new();
    repo.sh(r#"touch "$(printf 'caf\351')""#);
    assert_eq!(
        repo.ok("status", json!({}))["untracked"],
        json!(["caf\u{fffd}"])
    );
    repo.ok("commit", json!({"message": "feat: add", "files": "."}));
    assert_eq!(repo.sh("git status --porcelain"), "");
}
