//! Files as people save them, and as they get them wrong.

use crate::check::{Folder, is_refused, passes};

const CASE: &str = r#"# A comment.
transcript 1
file a # Another.
  | één
call read {
  "path": "a", # And one in a value.
}
returns "é" +
  "én\n"
"#;

#[test]
fn line_ends_marks_and_blank_lines_change_nothing() {
    let folder = Folder::with_case("");
    for text in [
        CASE.to_owned(),
        CASE.trim_end().to_owned(),
        CASE.replace('\n', "\r\n"),
        CASE.replace('\n', " \n"),
        CASE.replace('\n', "\n\n \t\n"),
        format!("\u{feff}{CASE}"),
    ] {
        folder.write("case.transcript", text);
        folder.replay(&[], 0, &["2 passed"]);
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (entries, message) in [
        (
            "\r\n\r\ncal echo",
            "4: unknown entry `cal`; did you mean `call`?",
        ),
        ("call", "2: expected a tool's name"),
        (
            "call echo {\n\"a\": 1\n\"b\": 2}",
            "4: expected `,` or `}`, found `\"b\": 2}`",
        ),
        ("call echo {a: 1}", "2: expected a JSON string"),
        (
            "call echo {\"a\": 1, \"a\": 2}",
            "2: the key \"a\" is given twice",
        ),
        ("call echo {} {}", "2: unexpected `{}`"),
        (
            "call echo {...}",
            "2: `...` can stand only in what the server sends",
        ),
        (
            "call echo\nreturns \"{{wrok}}\"",
            "3: {{wrok}} has no value yet",
        ),
        (
            "call echo\nreturns \"{{a:hex}}\"",
            "3: {{a:hex}} has an unknown kind",
        ),
        (
            "call echo {\"a\": \"{{a:int}}\"}",
            "2: {{a:int}} has no value yet",
        ),
        ("returns 1", "2: no request without a label"),
        ("call @a echo\nreturns @b 1", "3: no request labelled @b"),
        (
            "call @a echo\ncall @a echo",
            "3: the earlier request @a has had no reply",
        ),
        ("answer {}", "2: no question"),
        (
            "call echo\nargs -v",
            "3: `args` has to come before the first message",
        ),
        (
            "upstream GET /\ncall echo",
            "2: `upstream` has to be followed by `respond`",
        ),
        ("timeout 5", "2: write a duration"),
        ("revisions 2020", "2: unknown revision `2020`"),
        ("include case.transcript", "1: unknown entry `transcript`"),
        ("include absent", "2: cannot read absent"),
        ("repository", "2: the case has no message"),
        (
            &format!("call echo {}", "[".repeat(10_000)),
            "2: values nest more than 128 deep",
        ),
    ] {
        is_refused(entries, &format!("case.transcript:{message}"));
    }
}

#[test]
fn a_file_has_to_be_a_transcript_of_this_version() {
    let folder = Folder::with_case("");
    for (content, message) in [
        (&b""[..], ":1: the first entry must be `transcript 1`"),
        (b"transcript 1\rcall echo\r", ":1: lines have to end in LF"),
        (b"transcript 2\n", ":1: this program reads version 1"),
        (
            b"transcript 1\n# caf\xe9\n",
            ":2: the file is not saved as UTF-8",
        ),
    ] {
        folder.write("case.transcript", content);
        folder.replay(&[], 2, &[message]);
    }
}

#[test]
fn a_file_cannot_include_itself() {
    let folder = Folder::with_case("include loop");
    folder.write("loop", "include loop");
    folder.replay(&[], 2, &["loop:1: includes nest"]);
}

#[test]
fn an_unfinished_recording_replays_wherever_it_was_cut() {
    let whole = "transcript 1\nunfinished\nrevisions legacy\ncall count\nreturns {\"count\": 1}\n";
    let rest = "call @a object {\"k\": \"é\"}\nreturns @a {\n  \"k\": \"é\",\n}\n";
    let folder = Folder::with_case("");
    for cut in 0..=rest.len() {
        let content = [whole.as_bytes(), &rest.as_bytes()[..cut]].concat();
        folder.write("case.transcript", content);
        folder.replay(&[], 0, &["1 passed"]);
    }
    folder.write("case.transcript", whole.replace(": 1", ": 2") + "cal");
    folder.replay(&[], 1, &["$.count"]);
}

#[test]
fn a_tool_may_be_named_like_anything() {
    passes("call \"@odd #name\"\nfails {...}");
}
