//! Deadlines, redaction and caps: what happens to a result.

use grove_mcp::prelude::*;
use grove_mcp::{JsonObject, ResultGuard, Secrets, json};

use crate::{client, outcomes, server};

#[grove_tool(tier = "read", timeout = "2s")]
async fn slow_read() {
    std::future::pending().await
}

#[grove_tool(tier = "write")]
async fn slow_write() {
    std::future::pending().await
}

#[grove_tool(tier = "read")]
async fn say(text: String) -> String {
    text
}

#[grove_tool(tier = "read", verbatim)]
async fn read_file(text: String, #[arg(default)] fail: bool) -> Result<String> {
    if fail {
        Err(Error::new("failed", &text).with_hint(text))
    } else {
        Ok(text)
    }
}

#[grove_tool(tier = "write")]
async fn keep(object: JsonObject) -> JsonObject {
    object
}

#[grove_tool(tier = "read")]
async fn picture(bytes: usize) -> Content {
    Content::image(vec![0; bytes], "image/png")
}

#[tokio::test(start_paused = true)]
async fn a_write_that_times_out_says_that_its_outcome_is_unknown() {
    let client = client(server().tool::<slow_read>().tool::<slow_write>()).confirmed();
    let read = client.call(slow_read {}).await.unwrap_err();
    assert_eq!(read.message(), "`slow_read` did not finish within 2s");
    let write = client.call(slow_write {}).await.unwrap_err();
    assert!(
        write
            .message()
            .ends_with("within 60s, and its outcome is unknown"),
        "{write}"
    );
    assert_eq!(outcomes(&client), ["error", "started", "error"]);
}

#[test]
fn well_known_tokens_are_redacted_and_ordinary_text_is_not() {
    let body = "a1B2".repeat(10);
    let secrets = Secrets::default();
    let cases = [
        (format!("token ghp_{body}."), "token [redacted]."),
        (format!("KEY=sk-ant-{body}"), "KEY=[redacted]"),
        (
            format!("Authorization: Bearer {body}"),
            "Authorization: Bearer [redacted]",
        ),
        (format!("eyJ{body}.eyJ{body}.{body}"), "[redacted]"),
        (format!("a\\nghp_{body}"), "a\\n[redacted]"),
        (format!("bearer {body}"), "bearer [redacted]"),
        (
            format!(
                "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{body}\n-----END RSA PRIVATE KEY-----"
            ),
            "[redacted]",
        ),
        (
            "postgres://app:p@w@db/main".to_owned(),
            "postgres://app:[redacted]@db/main",
        ),
        (
            format!(
                "-----BEGIN PRIVATE KEY-----\r\n{body}\n{body}\n-----END PRIVATE KEY-----\nend"
            ),
            "[redacted]\nend",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(secrets.redact(&text), expected);
    }
    for text in [
        "risk-assessment-for-the-coming-quarter-2026",
        "http://localhost:80/a@b",
        "Bearer tokens",
        &body,
    ] {
        assert_eq!(secrets.redact(text), text);
    }
}

#[tokio::test]
async fn a_secret_reaches_neither_the_client_nor_the_log() {
    let secret = "hunter\"2";
    let server = server().tool::<say>().tool::<read_file>().tool::<keep>();
    server.secrets().add(secret);
    let client = client(server).confirmed();
    let text = || format!("a {secret} b");

    assert_eq!(
        client.call(say { text: text() }).await.unwrap(),
        "a [redacted] b"
    );
    let output = client
        .call_json(
            "keep",
            json!({"object": {secret: [secret]}, "confirm": true}),
        )
        .await;
    assert_eq!(output.unwrap().text(), r#"{"[redacted]":["[redacted]"]}"#);
    assert_eq!(
        client
            .call(read_file {
                text: text(),
                fail: false
            })
            .await
            .unwrap(),
        text()
    );
    let error = client
        .call(read_file {
            text: text(),
            fail: true,
        })
        .await
        .unwrap_err();
    assert!(!format!("{error:?}").contains("hunter"), "{error:?}");
    assert!(!json!(client.audit()).to_string().contains("hunter"));
}

#[tokio::test]
async fn text_is_cut_but_json_and_base64_never_are() {
    let guard = ResultGuard::new(200).with_binary_bytes(400);
    let client = client(
        server()
            .result_guard(guard)
            .tool::<say>()
            .tool::<keep>()
            .tool::<picture>(),
    )
    .confirmed();

    assert_eq!(
        client
            .call(say {
                text: "é".repeat(100)
            })
            .await
            .unwrap(),
        "é".repeat(100)
    );
    let cut = client
        .call(say {
            text: format!("x{}", "é".repeat(100)),
        })
        .await
        .unwrap();
    assert!(
        cut.len() <= 200 && cut.ends_with("é\n[truncated: the full text is 201 bytes]"),
        "{cut}"
    );

    let large = json!({"text": "x".repeat(200)});
    let error = client
        .call(say {
            text: large.to_string(),
        })
        .await
        .unwrap_err();
    assert_eq!(error.code(), "result_too_large");
    let object = large.as_object().unwrap().clone();
    let error = client.call(keep { object }).await.unwrap_err();
    assert!(
        error.message().starts_with("The change was made"),
        "{error}"
    );

    client.call(picture { bytes: 300 }).await.unwrap();
    assert_eq!(
        client
            .call(picture { bytes: 301 })
            .await
            .unwrap_err()
            .code(),
        "result_too_large"
    );
}
