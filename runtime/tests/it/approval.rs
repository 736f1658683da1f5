//! What the person who approves a call is shown, and what the audit log keeps of it.
#![cfg(test)]

use grove_mcp::prelude::*;
use grove_mcp::{Secrets, Value, json};

use crate::{NoAudit, client, server};

const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

#[grove_tool(tier = "write")]
async fn run(_command: String) {}

async fn question_about(command: &str) -> String {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let params = json!({"name": "run", "arguments": {"command": command}, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let (request, mut reply) = (request.to_string(), Vec::new());

    let server = server().tool::<run>().audit(NoAudit);
    server.secrets().add("open-sesame");
    let server = server.build().unwrap();
    server
        .serve_streams(request.as_bytes(), &mut reply)
        .await
        .unwrap();
    let reply: Value = serde_json::from_slice(&reply).unwrap();
    let question = &reply["result"]["inputRequests"]["grove/approval"];
    question["params"]["message"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_approver_sees_all_that_will_run_but_for_configured_secrets() {
    for command in [
        "echo -----BEGIN PRIVATE KEY----- and then delete every file",
        "echo x://a:$(reboot)@b",
        "echo Bearer ./scripts/delete-everything.sh",
        "echo नमस्ते 功能",
    ] {
        let question = question_about(command).await;
        assert!(question.contains(command), "{question}");
    }
    for (command, shown) in [
        ("login open-sesame now", "login [redacted] now"),
        ("ls \u{202e}; mr\u{e0041}", r"ls \u202e; mr\udb40\udc41"),
    ] {
        let question = question_about(command).await;
        assert!(question.contains(shown), "{question}");
    }
}

#[tokio::test]
async fn the_audit_log_keeps_the_words_around_a_key() {
    let client = client(server().tool::<run>()).confirmed();
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----"));
    let words = "and then delete every file";
    for (_command, logged) in [
        (format!("{begin} {words}"), format!("{begin} {words}")),
        (
            format!("{begin} {words} {end}"),
            format!("{begin} {words} {end}"),
        ),
        (
            format!("{begin}\n{KEY_LINE}\n{words}"),
            format!("[redacted]\n{words}"),
        ),
        (
            format!("{begin}\n{KEY_LINE}\nab==\n{end} {words}"),
            format!("[redacted] {words}"),
        ),
    ] {
        client.call(run { _command }).await.unwrap();
        let record = client.audit().pop().unwrap();
        assert_eq!(record["arguments"]["command"], logged);
    }
}

#[test]
fn a_key_is_masked_however_its_lines_are_joined() {
    for joint in [
        "\n", "\r\n", " ", "\\n", "\\\\n", "\n+", "\n-", "\n    ", "",
    ] {
        let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} EC PRIVATE KEY-----"));
        let key = [&begin, KEY_LINE, KEY_LINE, "Zm9v", &end].join(joint);
        assert_eq!(Secrets::default().redact(&key), "[redacted]", "{joint:?}");
    }
}

#[test]
fn no_line_of_a_key_shows_whatever_stands_beside_it() {
    let lines = [
        "-----BEGIN RSA PRIVATE KEY-----",
        "Comment: for the build",
        KEY_LINE,
        "short",
        &KEY_LINE[4..],
        "Zm9vYg==",
        "-----END RSA PRIVATE KEY-----",
    ];
    for (before, after) in [
        ("12: ", "\n"),
        ("id_rsa:12:", "\n"),
        ("10:04:05 INFO ", "\n"),
        ("// ", "\n"),
        ("", " \\\n"),
        ("\"", "\", "),
    ] {
        for count in [lines.len() - 1, lines.len()] {
            let key = String::from_iter(
                lines[..count]
                    .iter()
                    .map(|line| format!("{before}{line}{after}")),
            );
            let masked = Secrets::default().redact(&key.repeat(2)).into_owned();
            assert!(
                !masked.contains(&KEY_LINE[20..40]) && !masked.contains("Zm9v"),
                "{masked}"
            );
            assert!(masked.contains("for the build"), "{masked}");
        }
    }
}

#[test]
fn a_path_or_a_command_is_not_taken_for_a_token() {
    for text in [
        "-----BEGIN PRIVATE KEY----- /home/ada/projects/customers/database/backups",
        "curl http://a:$(reboot)@example.test",
        "echo Bearer ./scripts/delete-everything.sh",
    ] {
        assert_eq!(Secrets::default().redact(text), text);
    }
}

#[test]
fn a_configured_secret_is_found_in_a_url_and_in_base64() {
    use base64::prelude::{BASE64_STANDARD, Engine};

    let (secret, secrets) = ("p@ss word/0123456789", Secrets::default());
    secrets.add(secret);
    assert_eq!(
        secrets.redact("?key=p%40ss+word%2F0123456789"),
        "?key=[redacted]"
    );
    assert_eq!(secrets.redact("/p%40ss%20word%2F0123456789"), "/[redacted]");
    for user in ["a:", "ad:", "ada:"] {
        let header = BASE64_STANDARD.encode(format!("{user}{secret}"));
        let left = secrets.redact(&header).replace("[redacted]", "");
        assert!(left.len() <= 12, "{header} became {left}");
    }
}
