//! When a reply counts as the expected one.

use crate::check::{fails, passes};

fn case(actual: &str, expected: &str) -> String {
    format!("call object {{\"v\": {actual}}}\nreturns {{\"v\": {expected}}}")
}

#[test]
fn a_difference_is_shown_with_its_line_step_and_path() {
    fails(
        r#"call echo {"text": "a"}
        returns "a"
        call object {"id": 7, "text": "one\ntwo\n"}
        returns {"id": "{{id:int}}", "text": "one\n2\n"}"#,
        &[
            "case.transcript:5: step 2 (call object): `returns` differs at $.text\n",
            "\n   \"id\": \"{{id:int}}\",\n   \"text\": \"one\\n\" +\n-    \"2\\n\",\n+    \"two\\n\",\n",
            "0 passed, 2 failed",
        ],
    );
}

#[test]
fn values_that_match() {
    let cases = [
        (r#"{"a": 1, "b": 2}"#, r#"{"b": 2, "a": 1}"#),
        ("1.0", "1"),
        (r#"{"a": 1, "b": 2}"#, r#"{"a": 1, ...}"#),
        ("[1, 2, 3]", "[1, ...]"),
        ("[[1], 2]", r#"["{{_}}", "{{_}}"]"#),
        (r#""2026-01-01T12:00:00.5+01:00""#, r#""{{_:time}}""#),
        (
            r#""123e4567-e89b-12d3-a456-426614174000""#,
            r#""{{_:uuid}}""#,
        ),
        (
            r#""abc1234..def5678 (x)""#,
            r#""{{_:hash}}..{{_:hash}} ({{_:text}})""#,
        ),
        (r#"["port 80", 80]"#, r#"["port {{port:int}}", "{{port}}"]"#),
        (r#""{{!name}} {{ x }}""#, r#""{{!name}} {{ x }}""#),
        (r#"{"{{work}}": 1}"#, r#"{"{{scratch}}/work": 1}"#),
    ];
    passes(
        &cases
            .map(|(actual, expected)| case(actual, expected))
            .join("\n"),
    );
}

#[test]
fn values_that_do_not() {
    for (actual, expected, path) in [
        ("1", r#""1""#, "$.v\n"),
        ("9007199254740993", "9007199254740992", "$.v\n"),
        (r#"{"a": 1, "b c": null}"#, r#"{"a": 1}"#, r#"$.v["b c"]"#),
        ("{}", r#"{"a": "{{_}}", ...}"#, "$.v.a"),
        ("[1, 2]", "[1]", "$.v[1]"),
        ("[1]", "[1, 2, ...]", "$.v[1]"),
        (r#""xyz1234""#, r#""{{_:hash}}""#, "$.v\n"),
        ("1.5", r#""{{_:int}}""#, "$.v\n"),
        ("1", r#""{{_:text}}""#, "$.v\n"),
        (r#""a 1 b""#, r#""a {{_:int}}""#, "$.v\n"),
        (r#""1-2""#, r#""{{n:int}}-{{n}}""#, "$.v\n"),
        ("[1, 2]", r#"["{{n:int}}", "{{n}}"]"#, "$.v[1]"),
    ] {
        fails(&case(actual, expected), &[&format!("differs at {path}")]);
    }
}

#[test]
fn a_capture_keeps_its_type_in_a_later_request() {
    passes(
        r#"call count
        returns {"count": "{{n:int}}"}
        call object {"n": "{{n}}", "text": "was {{n}}"}
        returns {"n": 1, "text": "was 1"}"#,
    );
}

#[test]
fn a_capture_has_to_recur_unchanged() {
    fails(
        r#"call count
        returns {"count": "{{n:int}}"}
        call count
        returns {"count": "{{n}}"}"#,
        &["step 2", "{{n}} stands for 1"],
    );
}

#[test]
fn the_short_forms_hide_nothing() {
    let block = r#"{"type": "text", "text": "{\"a\":1}"}"#;
    for result in [
        format!(r#""content": [{block}]"#),
        format!(r#""content": [{block}], "structuredContent": {{"a": 2}}"#),
        format!(r#""content": [{block}, {block}], "structuredContent": {{"a": 1}}"#),
        format!(r#""content": [{block}], "structuredContent": {{"a": 1}}, "_meta": {{"x": 1}}"#),
        format!(r#""content": [{block}], "isError": true"#),
        r#""content": [{"type": "text", "text": "{}"}], "structuredContent": {"a": 1}"#.to_owned(),
    ] {
        fails(
            &format!("call raw {{{result}}}\nreturns {{\"a\": 1}}"),
            &["0 passed"],
        );
    }
}

#[test]
fn failures_errors_and_whole_results() {
    passes(
        r#"call missing
        fails {"code": "unknown", ...}
        request no/method
        error {"code": -32601, "message": "unknown"}
        call echo {"text": "a"}
        result {"content": [{"type": "text", "text": "a"}]}"#,
    );
    fails(
        "call raw {\"ttlMs\": 5}\nresult {\"ttlMs\": 0}",
        &["differs at $.ttlMs"],
    );
}
