//! Rewriting expectations.

use crate::check::{Folder, exits, server};

#[track_caller]
fn check(before: &str, after: &str) {
    let folder = Folder::with_case(before);
    folder.replay(&[], 1, &[]);
    folder.replay(&["--bless"], 0, &["blessed case.transcript"]);
    assert_eq!(
        folder.read("case.transcript"),
        format!("transcript 1\n{after}")
    );
}

#[track_caller]
fn check_unchanged(entries: &str, phrase: &str) {
    let folder = Folder::with_case(entries);
    folder.replay(&["--bless"], 1, &[phrase]);
    assert_eq!(
        folder.read("case.transcript"),
        format!("transcript 1\n{entries}")
    );
}

#[test]
fn only_the_entry_that_differs_is_rewritten() {
    let case = |value| {
        format!(
            "# Kept.\ncall   echo\nreturns   \"\"\n\n\
             call object {{\"id\": 7, \"n\": 2, \"more\": 0}}\n\
             returns {{\"id\": \"{{{{id:int}}}}\", \"n\": {value}, ...}} # Kept too.\n\
             call object {{\"id\": \"{{{{id}}}}\"}}\nreturns {{\"id\": 7}}\n"
        )
    };
    check(&case(1), &case(2));
}

#[test]
fn a_placeholder_survives_a_change_to_the_text_around_it() {
    check(
        "call pid\nreturns \"process {{pid:int}} runs\"",
        "call pid\nreturns \"process {{pid:int}} is running\"",
    );
}

#[test]
fn missing_replies_are_added_with_folders_named_and_braces_escaped() {
    let first = r#"call echo {"text": "{{work}}/a {{!b}}"} # Kept."#;
    let second = r#"call @b echo {"text": "one\ntwo\n"}"#;
    check(
        &format!("{first}\r\n\r\n{second}\r\n"),
        &format!(
            "{first}\r\nreturns \"{{{{work}}}}/a {{{{!b}}}}\"\r\n\r\n\
             {second}\r\nreturns @b\r\n  | one\r\n  | two\r\n"
        ),
    );
}

#[test]
fn whatever_is_blessed_reads_back() {
    let long = "word ".repeat(30);
    let values = [
        r#""a \n""#,
        r#""\r\n""#,
        r#""\n""#,
        r#""|#\"{{{!a}}""#,
        r#""{{!...}}""#,
    ];
    let calls = values.map(|value| {
        format!(
            "call echo {{\"text\": {value}}}\n\
             call object {{\"a\": [{value}, {{}}, [], \"{long}\", -1e300], {value}: \"x\\ny\"}}\n"
        )
    });
    Folder::with_case(&calls.concat()).replay(&["--bless"], 0, &["blessed", "2 passed"]);
}

#[test]
fn what_needs_a_decision_is_not_blessed() {
    check_unchanged(
        "call pid\nreturns \"{{_:uuid}}\"",
        "{{_:uuid}} does not fit",
    );
    check_unchanged("call echo\nfails {...}", "a refusal has become a success");
    check_unchanged("call progress\nreturns \"done\"", "no entry expects");
}

#[test]
fn a_success_that_becomes_an_error_is_pointed_out() {
    for (entries, warnings) in [
        ("request absent\nresult {}", 1),
        ("request absent\nerror {}", 0),
        ("call echo\nreturns \"other\"", 0),
    ] {
        let folder = Folder::with_case(entries);
        let mut command = folder.command();
        let output = command.args(["--bless", "--"]).arg(server()).output();
        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        let warning = "step 1 (absent) used to succeed, and is blessed as an error";
        assert!(report.contains("blessed case.transcript"), "{report}");
        assert_eq!(report.matches(warning).count(), warnings, "{report}");
        assert_eq!(report.matches("WARNING").count(), warnings, "{report}");
    }
}

#[test]
fn it_is_refused_under_ci() {
    let folder = Folder::with_case("call echo");
    let mut command = folder.command();
    command
        .env("CI", "true")
        .args(["--bless", "--"])
        .arg(server());
    exits(&mut command, 2, &["refused under CI"]);
    assert_eq!(folder.read("case.transcript"), "transcript 1\ncall echo");
}
