//! The HTTP requests that a server makes.

use crate::check::{fails, passes};

const CALL: &str = r#"call http {"base": "{{upstream}}", "line": "POST /items?b=2&a=x%20y", "body": "{\"id\":7}"}
"#;
const EXCHANGE: &str = r#"upstream POST /items?a=x+y&b=2 {"id": "{{id:int}}"}
header X-Key k
respond 201 {"made": "{{id}}"}
header Location /items/{{id}}
"#;
const REPLY: &str = r#"returns "201 {\"made\":7}"
"#;

#[test]
fn an_exchange_is_served_with_its_captures() {
    passes(&[CALL, EXCHANGE, REPLY].concat());
    passes(&[CALL, REPLY, EXCHANGE].concat());
}

#[test]
fn a_different_request_fails() {
    for (old, new, path) in [
        ("POST", "DELETE", "$.method"),
        ("/items?", "/item?", "$.path"),
        ("&b=2", "", "$.query.b"),
        ("Key k", "Key j", r#"$.headers["x-key"]"#),
        ("{\"id\"", "{\"key\"", "$.body.key"),
    ] {
        let case = [CALL, &EXCHANGE.replace(old, new), REPLY].concat();
        fails(&case, &[&format!("an upstream request differs at {path}")]);
    }
}

#[test]
fn an_extra_request_fails_even_if_the_reply_matches() {
    let again = [CALL, "returns \"{{_}}\""].concat();
    let phrases = [
        "step 2",
        "extra upstream request: POST /items?b=2&a=x%20y {\"id\":7}",
    ];
    fails(&[CALL, EXCHANGE, REPLY, &again].concat(), &phrases);
    passes(&[CALL, "repeat ", EXCHANGE, REPLY, CALL, REPLY].concat());
}

#[test]
fn a_missing_request_fails() {
    fails(
        "call echo\nupstream GET /items\nrespond 200\nreturns \"\"",
        &[
            ":3: step 1",
            "replied without making the upstream request GET /items",
        ],
    );
    fails(
        "timeout 300ms\ncall echo\nreturns \"\"\nupstream GET /items\nrespond 200",
        &["did not come within 300ms"],
    );
}

#[test]
fn an_exchange_belongs_to_its_own_call() {
    let early = [
        CALL,
        "returns \"{{_}}\"\ncall echo\n",
        EXCHANGE,
        "returns \"\"",
    ]
    .concat();
    fails(&early, &["step 1", "extra upstream request"]);
}
