use serde_json::json;

use crate::sandbox::{Sandbox, column};

fn history() -> Sandbox {
    let repo = Sandbox::without_commits();
    repo.sh(r#"at() { GIT_COMMITTER_DATE=$1 git commit --allow-empty --date "$1" -m "$2" -m body --author "$3"; }
        at 2020-01-01T12:00:00+02:00 first 'Ada Oak <ada@example.com>'
        at 2020-02-01T00:00:01 second 'tidy[bot] <bot@example.com>'
        at 2020-03-01T12:00:00+02:00 'third | "ünï"' 'Zoë <zoe@example.com>'"#);
    repo
}

#[test]
fn gives_the_fields_of_the_contract() {
    let repo = history();
    let hash = repo.sh("git rev-parse HEAD");
    assert_eq!(
        repo.ok("log", json!({"limit": 1})),
        json!({"commits": [{
            "hash": hash, "short_hash": hash[..7], "author": "Zoë",
            "date": "2020-03-01T12:00:00+02:00", "message": "third | \"ünï\"",
        }]})
    );
}

#[test]
fn filters_are_plain_text() {
    let repo = history();
    for (arguments, authors) in [
        (
            json!({"author": "", "since": ""}),
            &["Zoë", "tidy[bot]", "Ada Oak"][..],
        ),
        (json!({"author": "tidy[bot]"}), &["tidy[bot]"]),
        (json!({"author": "Zoë"}), &["Zoë"]),
        (json!({"author": "--all"}), &[]),
        (json!({"since": "2020-02-01"}), &["Zoë", "tidy[bot]"]),
        (json!({"since": "2 weeks ago"}), &[]),
    ] {
        let log = repo.ok("log", arguments.clone());
        assert_eq!(column(&log["commits"], "author"), authors, "{arguments}");
    }
    let error = repo.confirmed_call("log", json!({"since": "whenever"}), 1);
    assert_eq!(error["code"], "invalid_date");
}

#[test]
fn the_limit_is_clamped() {
    let repo = Sandbox::without_commits();
    assert_eq!(repo.ok("log", json!({})), json!({"commits": []}));
    repo.sh(r"for n in $(seq 101); do
        printf 'commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\n'
        done | git fast-import");
    for (limit, count) in [
        (json!(null), 10),
        (json!(-5), 1),
        (json!(0), 1),
        (json!("3"), 3),
        (json!(1_u64 << 40), 100),
    ] {
        let log = repo.ok("log", json!({"limit": limit}));
        assert_eq!(column(&log["commits"], "hash").len(), count, "{limit}");
    }
}
