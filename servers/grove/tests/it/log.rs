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

/// Commits named after the second before, and the second of, each of `times`.
fn around(times: &[&str]) -> Sandbox {
    let mut repo = Sandbox::without_commits();
    repo.env = vec![("TZ", "XYZ-9")];
    for time in times {
        repo.sh(&format!(
            r#"start=$(TZ=XYZ-9 date --date '{time}' +%s)
            at() {{ GIT_COMMITTER_DATE="@$1 +0000" git commit --allow-empty -m "$2"; }}
            at $((start - 1)) 'before {time}'; at $start '{time}'"#
        ));
    }
    repo
}

#[track_caller]
fn assert_oldest(repo: &Sandbox, since: &str, expected: &str) {
    let log = repo.ok("log", json!({"since": since}));
    let oldest = column(&log["commits"], "message").pop();
    assert_eq!(oldest, Some(expected), "{since}");
}

#[test]
fn a_day_means_its_start_however_it_is_spelt() {
    let repo = around(&["2025-03-01", "2025-03-14", "2025-03-14 21:30"]);
    for (expected, spellings) in [
        (
            "2025-03-14",
            "2025/03/14|2025.3.14| 2025-3-14 |20250314|03/14/2025|14.03.2025|14 Mar 2025|\
             March 14th, 2025|Fri, 14-MAR-2025|2025-03-14 12:00 am|2025-03-13T15:00Z",
        ),
        (
            "2025-03-14 21:30",
            "2025-03-14 21:30|2025-03-14T12:30:00.000Z|2025-03-14T07:30-05:00|@1741955400|\
             1741955400|Fri Mar 14 13:30:00 2025 +0100|March 14, 2025 9:30pm",
        ),
        ("2025-03-01", "2025-03|March 2025"),
        (
            "before 2025-03-01",
            "2025|1970-01-01|1900-01-01|100 years ago|50.years.2.days",
        ),
    ] {
        for since in spellings.split('|') {
            assert_oldest(&repo, since, expected);
        }
    }
    assert_eq!(
        repo.ok("log", json!({"since": "2099-01-01"}))["commits"],
        json!([])
    );
}

#[test]
fn a_day_that_is_named_from_today_means_its_start() {
    for day in ["today", "yesterday", "last friday"] {
        let today = || Sandbox::without_commits().sh("TZ=XYZ-9 date +%F");
        let (first, time) = (today(), format!("{day} 00:00"));
        let log = around(&[&time]).ok("log", json!({"since": day}));
        if today() == first {
            assert_eq!(column(&log["commits"], "message"), [time]);
        }
    }
}

#[test]
fn what_git_would_guess_at_is_refused() {
    let repo = history();
    for since in [
        "2025-02-30",
        "2025-13-45",
        "03/04/2025",
        "14/03/25",
        "March 14",
        "2025-03-14 25:00",
        "2025-03-14 10:00 Mars",
        "2 wekes ago",
        "in 2 weeks",
        "1.5 days ago",
        "7",
        "v1.2.3",
        "HEAD~3",
        "never",
        "all",
        "tomorrow",
        "friday",
        "9999-01-01",
        "ago",
        "１２",
    ] {
        let error = repo.confirmed_call("log", json!({"since": since}), 1);
        assert_eq!(error["code"], "invalid_date", "{since}");
    }
}
