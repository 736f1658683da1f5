//! Questions to the client, as a tool sees them. The fixture's tests cover the wire.

use grove_mcp::prelude::*;
use grove_mcp::{PermissionFilter, Rule, Tier, json};

use crate::{client, outcomes, server};

#[grove_type]
struct Age {
    years: u8,
}

#[grove_type]
struct Nested {
    age: Age,
}

#[grove_tool(tier = "write")]
async fn enrol(context: &Context, mistake: Option<String>) -> Result<Option<u8>> {
    match mistake.as_deref() {
        Some("ask twice") => _ = context.ask::<Age>("age", "How old?").await?,
        Some("nest") => _ = context.ask::<Nested>("nested", "How old?").await?,
        _ => {}
    }
    let answer = context.ask("age", "How old?").await?;
    Ok(answer.accepted().map(|Age { years }| years))
}

#[grove_tool(tier = "dangerous")]
async fn purge() {}

#[tokio::test]
async fn an_answer_is_held_to_its_form() {
    let client = client(server().tool::<enrol>()).confirmed();
    let cases = [
        (
            json!({"action": "accept", "content": {"years": "7"}}),
            Ok(Some(7)),
        ),
        (json!({"action": "decline"}), Ok(None)),
        (
            json!({"action": "accept", "content": {"years": 700}}),
            Err("invalid_answer"),
        ),
        (json!({"action": "accept"}), Err("invalid_answer")),
        (json!("yes"), Err("invalid_answer")),
    ];
    for (answer, expected) in cases {
        let result = client
            .answering("age", answer.clone())
            .call(enrol { mistake: None })
            .await;
        assert_eq!(
            result.as_ref().copied().map_err(Error::code),
            expected,
            "{answer}"
        );
    }
    assert_eq!(
        client
            .call(enrol { mistake: None })
            .await
            .unwrap_err()
            .code(),
        "client_unable"
    );
}

#[tokio::test]
async fn a_tools_mistakes_in_asking_are_named() {
    let client = client(server().tool::<enrol>())
        .confirmed()
        .answering("age", json!({"action": "cancel"}));
    let cases = [("ask twice", "repeated_question"), ("nest", "invalid_form")];
    for (mistake, code) in cases {
        let error = client
            .call(enrol {
                mistake: Some(mistake.into()),
            })
            .await
            .unwrap_err();
        assert_eq!(error.code(), code);
    }
}

#[tokio::test]
async fn under_ask_only_the_users_yes_counts() {
    let ask = PermissionFilter::default().rule(Tier::Dangerous, Rule::Ask);
    let client = client(server().permissions(ask).tool::<purge>()).confirmed();
    assert_eq!(
        client
            .approving(false)
            .call(purge {})
            .await
            .unwrap_err()
            .code(),
        "approval_declined"
    );
    client.approving(true).call(purge {}).await.unwrap();
    assert_eq!(outcomes(&client), ["refused", "started", "ok"]);
}

#[grove_tool(tier = "write")]
async fn post(_text: String) {}

#[tokio::test]
async fn what_is_too_large_to_show_cannot_be_approved() {
    let client = client(server().tool::<post>()).approving(true);
    client
        .call(post {
            _text: "x".repeat(200 << 10),
        })
        .await
        .unwrap();
    let error = client
        .call(post {
            _text: "x".repeat(300 << 10),
        })
        .await
        .unwrap_err();
    assert_eq!(error.code(), "approval_too_large");
}
