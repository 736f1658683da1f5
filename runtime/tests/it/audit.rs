//! What the audit log holds.

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};

use crate::{client, outcomes, server};

#[grove_tool(tier = "read")]
async fn sign_in(user: String, #[arg(secret)] password: String) -> String {
    format!("{user} gave {password}")
}

#[grove_tool(tier = "read")]
async fn take(first: Value, _last: u8) -> String {
    first.to_string().replace('[', "(")
}

#[tokio::test]
async fn a_record_has_the_documented_fields() {
    let client = client(server().tool::<sign_in>());
    let request = sign_in {
        user: "ada".into(),
        password: "open sesame".into(),
    };
    client.call(request).await.unwrap();

    let mut record = client.audit().remove(0);
    record["time"]
        .take()
        .as_str()
        .unwrap()
        .parse::<jiff::Timestamp>()
        .unwrap();
    assert_eq!(record["call"].take().as_str().unwrap().len(), 16);
    assert!(record["duration_us"].take().is_u64());
    let expected = json!({
        "version": 1, "time": null, "call": null, "caller": "local", "tool": "sign_in", "tier": "read",
        "arguments": {"user": "ada", "password": "[redacted]"},
        "outcome": "ok", "result": "ada gave [redacted]", "duration_us": null,
    });
    assert_eq!(record, expected);
}

#[tokio::test]
async fn a_misspelling_does_not_unmask_a_secret() {
    let client = client(server().tool::<sign_in>());
    client
        .call_json("sign_in", json!({"pasword": "open sesame"}))
        .await
        .unwrap_err();
    client
        .call_json("signin", json!({"password": "open sesame"}))
        .await
        .unwrap_err();
    assert_eq!(client.audit().len(), 2);
    assert!(!json!(client.audit()).to_string().contains("sesame"));
}

#[tokio::test]
async fn a_large_argument_is_bounded_and_hides_no_other() {
    let client = client(server().tool::<take>());
    for first in [json!("é".repeat(100_000)), json!(vec![vec![0; 100]; 1_000])] {
        client.call(take { first, _last: 7 }).await.unwrap();
    }
    for record in client.audit() {
        assert!(record.to_string().len() < 8 << 10);
        assert_eq!(record["arguments"]["last"], 7);
    }
}

#[grove_tool(tier = "write", result_bytes = 10)]
async fn unlock(#[arg(secret)] pins: Vec<u32>) -> Vec<u32> {
    pins
}

#[tokio::test]
async fn a_write_whose_arguments_do_not_decode_is_refused_unstarted() {
    let client = client(server().tool::<unlock>());
    let arguments = json!({"pins": [99_999_999_999_u64], "confirm": true});
    client.call_json("unlock", arguments).await.unwrap_err();
    assert_eq!(outcomes(&client), ["refused"]);
    assert!(!client.audit()[0].to_string().contains("99999999999"));
}

#[tokio::test]
async fn the_outcome_is_the_one_that_the_client_got() {
    let client = client(server().tool::<unlock>()).confirmed();
    client.call(unlock { pins: vec![1] }).await.unwrap_err();
    assert_eq!(outcomes(&client), ["started", "error"]);
    assert_eq!(client.audit()[0]["call"], client.audit()[1]["call"]);
}
