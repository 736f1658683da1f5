//! What a type knows and its schema does not: formats, aliases, and a null of its own.
#![cfg(test)]

use std::net::Ipv4Addr;

use grove_mcp::prelude::*;
use grove_mcp::{Value, json};

use crate::{client, server};

/// Has the schema that schemars gives the times of chrono and jiff.
#[grove_type]
#[serde(try_from = "String")]
#[schemars(extend("format" = "date-time"))]
struct Time(String);

impl TryFrom<String> for Time {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, jiff::Error> {
        text.parse::<jiff::Timestamp>().map(|_| Self(text))
    }
}

#[grove_type]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Step {
    #[serde(alias = "sleep")]
    Wait { until: Time, tries: u8 },
    Ping {
        #[serde(alias = "ip")]
        host: Ipv4Addr,
    },
}

#[grove_tool(tier = "read")]
async fn preview(_due: Time, _count: u32, _steps: Option<Vec<Step>>) {}

#[grove_tool(tier = "write")]
async fn schedule(_due: Time, _count: u32, _steps: Option<Vec<Step>>) {}

#[tokio::test]
async fn a_wrong_format_comes_with_an_example_and_with_the_other_problems() {
    const TIME: &str =
        r#"must be a date and time with a zone (RFC 3339), as in "2027-01-31T10:00:00Z""#;
    let client = client(server().tool::<preview>().tool::<schedule>());
    let (local, zoned) = ("2027-01-01T10:00:00", "2027-01-01T10:00:00+01:00");
    for tool in ["preview", "schedule"] {
        let steps = json!([
            {"kind": "wait", "tries": -1, "until": local},
            {"kind": "wait", "tries": 1, "until": zoned},
            {"kind": "ping", "host": "localhost"},
        ]);
        let error = client
            .call_json(tool, json!({"due": local, "steps": steps}))
            .await
            .unwrap_err();
        for part in [
            "`count` is missing",
            "`steps[0].tries`",
            &format!("`due` {TIME}"),
            &format!("`steps[0].until` {TIME}"),
            "`steps[2].host` must be an IPv4 address",
        ] {
            assert!(error.message().contains(part), "{part} in {error}");
        }
        assert!(!error.message().contains("steps[1]"), "{error}");

        let error = client
            .call_json(tool, json!({"due": local, "count": 1_u64 << 40}))
            .await
            .unwrap_err();
        assert!(
            error.message().contains(TIME) && error.message().contains("`count`"),
            "{error}"
        );
    }
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Ticket {
    #[serde(alias = "title")]
    #[schemars(length(max = 5))]
    subject: String,
    #[serde(alias = "n")]
    number: Option<u8>,
    priority: Option<Priority>,
    #[serde(default, alias = "subtasks")]
    children: Vec<Ticket>,
}

#[grove_type]
enum Priority {
    Low,
    #[serde(alias = "urgent")]
    High,
}

#[grove_tool(tier = "read")]
async fn echo(ticket: Option<Ticket>, step: Option<Step>) -> Value {
    json!({"ticket": ticket, "step": step})
}

async fn echoed(arguments: Value) -> Result<Value> {
    let output = client(server().tool::<echo>())
        .call_json("echo", arguments)
        .await?;
    Ok(output.structured().unwrap().clone())
}

#[tokio::test]
async fn an_alias_is_read_as_serde_would() {
    let child = json!({"title": "b"});
    let ticket = json!({"title": "a", "n": "3", "priority": "urgent", "subtasks": [child]});
    let ticket = echoed(json!({"ticket": ticket})).await.unwrap()["ticket"].take();
    let child = json!({"subject": "b", "number": null, "priority": null, "children": []});
    assert_eq!(
        ticket,
        json!({"subject": "a", "number": 3, "priority": "High", "children": [child]})
    );

    let step = echoed(json!({"step": {"ip": "192.0.2.1", "kind": "ping"}})).await;
    assert_eq!(step.unwrap()["step"]["host"], "192.0.2.1");
    let step = json!({"kind": "sleep", "until": "2027-01-01T10:00:00Z", "tries": 1});
    assert_eq!(
        echoed(json!({"step": step})).await.unwrap()["step"]["kind"],
        "wait"
    );
}

#[tokio::test]
async fn an_alias_loosens_no_check() {
    for (ticket, problem) in [
        (json!({"title": "too long"}), "`ticket.subject` is longer"),
        (
            json!({"title": "a", "subject": "b"}),
            "`ticket.title` is unknown",
        ),
        (json!({"title": "a", "numbr": 1}), "did you mean `number`"),
        (
            json!({"title": "a", "priority": "soon"}),
            "`ticket.priority` must be one of",
        ),
    ] {
        let error = echoed(json!({"ticket": ticket})).await.unwrap_err();
        assert!(error.message().contains(problem), "{problem} in {error}");
    }
}

type Change<T> = Option<Option<T>>;

#[grove_type]
struct Patch {
    #[serde(default, deserialize_with = "present")]
    owner: Option<Option<String>>,
}

fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Change<String>, D::Error> {
    serde::Deserialize::deserialize(field).map(Some)
}

#[grove_tool(tier = "read")]
async fn update(#[arg(default, max = 9)] rank: Change<u8>, patch: Option<Patch>) -> String {
    format!("{rank:?} {:?}", patch.and_then(|patch| patch.owner))
}

#[tokio::test]
async fn a_double_option_tells_null_from_absent() {
    let client = client(server().tool::<update>());
    for (arguments, seen) in [
        (json!({"patch": {}}), "None None"),
        (
            json!({"rank": null, "patch": {"owner": null}}),
            "Some(None) Some(None)",
        ),
        (json!({"rank": "3"}), "Some(Some(3)) None"),
    ] {
        assert_eq!(
            client.call_json("update", arguments).await.unwrap().text(),
            seen
        );
    }
    assert!(
        client
            .call_json("update", json!({"rank": 10}))
            .await
            .is_err()
    );
    for rank in [None, Some(None), Some(Some(1))] {
        let seen = client.call(update { rank, patch: None }).await.unwrap();
        assert_eq!(seen, format!("{rank:?} None"));
    }
}
