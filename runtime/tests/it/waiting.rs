//! A write that asks a question waits for the answer, and so runs once.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use grove_mcp::prelude::*;
use grove_mcp::{Middleware, PermissionFilter, Rule, TestClient, Tier, Value, async_trait, json};
use tokio::time::sleep;

use crate::line::{Line, built};
use crate::replicas::Used;
use crate::{client, endings, server};

const THREE: &str = r#"{"result":3}"#;

#[derive(Clone, Default)]
struct Changes(Arc<AtomicUsize>);

impl Changes {
    fn count(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

#[grove_type]
struct Size {
    size: u8,
}

async fn change_then_ask(changes: &Changes, context: &Context, keys: &[&str]) -> Result<u8> {
    changes.0.fetch_add(1, Ordering::Relaxed);
    let mut sum = 0;
    for key in keys {
        let answer = context.ask::<Size>(key, "How large?").await?;
        sum += answer.accepted().map_or(0, |answer| answer.size);
    }
    Ok(sum)
}

/// It never spends its permit.
#[grove_tool(tier = "write")]
async fn order(changes: &Changes, context: &Context, _note: Option<String>) -> Result<u8> {
    change_then_ask(changes, context, &["width"]).await
}

#[grove_tool(tier = "write")]
async fn order_two(changes: &Changes, context: &Context, permit: &WritePermit) -> Result<u8> {
    permit.spend();
    change_then_ask(changes, context, &["width", "height"]).await
}

#[grove_tool(tier = "write", idempotent)]
async fn resize(changes: &Changes, context: &Context) -> Result<u8> {
    change_then_ask(changes, context, &["width"]).await
}

#[grove_tool(tier = "read")]
async fn price() -> u8 {
    9
}

fn shop(changes: &Changes, rule: Rule) -> ServerBuilder {
    let tools = Toolset::new()
        .tool::<order>()
        .tool::<order_two>()
        .tool::<resize>();
    (server()
        .toolset(tools)
        .tool::<price>()
        .state(changes.clone()))
    .permissions(PermissionFilter::default().rule(Tier::Write, rule))
}

fn size(size: u8) -> Value {
    json!({"action": "accept", "content": {"size": size}})
}

fn answer_to(asked: &Value) -> Value {
    assert_eq!(asked["result"]["resultType"], "input_required", "{asked}");
    json!({"requestState": asked["result"]["requestState"], "inputResponses": {"width": size(3)}})
}

fn text(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.or(reply["error"]["message"].as_str())
        .unwrap_or_default()
}

#[tokio::test]
async fn a_write_that_asks_runs_once_on_every_revision() {
    // Forms came with 2025-06-18.
    for revision in TestClient::revisions().skip(2) {
        let changes = Changes::default();
        let client = client(shop(&changes, Rule::Ask))
            .on(revision)
            .approving(true);
        let client = client
            .answering("width", size(3))
            .answering("height", size(4));
        assert_eq!(client.call(order { _note: None }).await.unwrap(), 3);
        assert_eq!(client.call(order_two {}).await.unwrap(), 7);
        assert_eq!(changes.count(), 2, "{revision}");
        assert_eq!(
            endings(&client),
            ["started", "ok", "started", "ok"],
            "{revision}"
        );
    }
}

#[tokio::test]
async fn an_answer_counts_once_and_only_from_the_caller_who_was_asked() {
    let changes = Changes::default();
    let server = built(shop(&changes, Rule::Allow));
    let (ada, bob) = (
        Line::stateless(&server, "ada"),
        Line::stateless(&server, "bob"),
    );
    let answer = answer_to(&ada.call("order", json!({})).await);
    assert_ne!(text(&bob.call("order", answer.clone()).await), THREE);
    assert_eq!(text(&ada.call("order", answer.clone()).await), THREE);
    assert_ne!(text(&ada.call("order", answer).await), THREE);
    assert_eq!(changes.count(), 1);
}

#[tokio::test]
async fn another_replica_runs_only_an_idempotent_write_again() {
    for (tool, expected, runs) in [("order", "not waiting here", 1), ("resize", THREE, 2)] {
        let (changes, used) = (Changes::default(), Used::default());
        let replica = || built(shop(&changes, Rule::Allow).share_answers(&[7; 32], used.clone()));
        let (first, second) = (replica(), replica());
        let asked = Line::stateless(&first, "ada").call(tool, json!({})).await;
        let reply = Line::stateless(&second, "ada")
            .call(tool, answer_to(&asked))
            .await;
        assert!(text(&reply).contains(expected), "{reply}");
        assert_eq!(changes.count(), runs, "{tool}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_comes_too_late_is_refused() {
    for (minutes, is_in_time) in [(9, true), (11, false)] {
        let changes = Changes::default();
        let line = Line::stateless(&built(shop(&changes, Rule::Allow)), "ada");
        let answer = answer_to(&line.call("order", json!({})).await);
        sleep(Duration::from_mins(minutes)).await;
        let reply = line.call("order", answer).await;
        let expected = if is_in_time {
            THREE
        } else {
            "not waiting here"
        };
        assert!(text(&reply).contains(expected), "{reply}");
        assert_eq!(changes.count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_closes_ends_the_writes_that_wait() {
    let server = built(shop(&Changes::default(), Rule::Allow));
    let line = Line::stateless(&server, "ada");
    answer_to(&line.call("order", json!({})).await);
    let started = tokio::time::Instant::now();
    server.close().await;
    assert!(started.elapsed() < Duration::from_secs(1));
}

/// How many of these calls are left waiting. The rest have to be refused as `busy`.
async fn flood(server: &Server, caller: &str, calls: usize, note: &str) -> usize {
    let (line, mut waiting) = (Line::stateless(server, caller), 0);
    for _ in 0..calls {
        let reply = line
            .call("order", json!({"arguments": {"note": note}}))
            .await;
        if reply["result"]["resultType"] == "input_required" {
            waiting += 1;
        } else {
            assert!(text(&reply).contains("busy"), "{reply}");
        }
    }
    waiting
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_open_questions_is_bounded_and_others_are_served() {
    let server = built(shop(&Changes::default(), Rule::Allow));
    assert_eq!(flood(&server, "flood", 400, "").await, 256);
    assert_eq!(flood(&server, "large", 20, &"x".repeat(1 << 20)).await, 15);
    for caller in 0..10 {
        flood(&server, &format!("flood-{caller}"), 300, "").await;
    }

    let ada = Line::stateless(&server, "ada");
    let answer = answer_to(&ada.call("order", json!({})).await);
    assert_eq!(text(&ada.call("order", answer).await), THREE);

    let mut waiting = 0;
    for caller in 0..300 {
        waiting += flood(&server, &format!("crowd-{caller}"), 9, "").await;
    }
    assert!((1900..=2048).contains(&waiting), "{waiting}");
    assert_eq!(text(&ada.call("price", json!({})).await), r#"{"result":9}"#);

    sleep(Duration::from_mins(11)).await;
    assert_eq!(flood(&server, "flood", 1, "").await, 1);
}

#[tokio::test]
async fn the_bound_holds_across_a_callers_sessions() {
    let server = built(shop(&Changes::default(), Rule::Allow));
    let (mut sessions, mut asked) = (Vec::new(), 0);
    for _ in 0..10 {
        let line = Line::session(&server, "flood").await;
        for id in 1..=30 {
            let message = line.ask(id, "tools/call", json!({"name": "order"})).await;
            asked += usize::from(message["method"] == "elicitation/create");
        }
        sessions.push(line);
    }
    assert_eq!(asked, 256);
}

#[tokio::test]
async fn a_call_is_weighed_by_its_values_too() {
    let line = Line::stateless(&built(shop(&Changes::default(), Rule::Allow)), "flood");
    let heavy = json!({"inputResponses": {"junk": vec![[0]; 15_000]}});
    for is_waiting in [true, true, false] {
        let reply = line.call("order", heavy.clone()).await;
        assert_eq!(
            reply["result"]["resultType"] == "input_required",
            is_waiting,
            "{reply}"
        );
    }
}

/// Shuts everyone out once a change has been made.
struct Dismissal(Changes);

#[async_trait]
impl Middleware for Dismissal {
    async fn admit(&self, context: Context) -> Result<Context> {
        (self.0.count() == 0)
            .then_some(context)
            .or_fail("dismissed", "You have left")
    }
}

#[tokio::test]
async fn an_answer_has_to_be_admitted() {
    let changes = Changes::default();
    let server = built(shop(&changes, Rule::Allow).middleware(Dismissal(changes.clone())));
    let line = Line::stateless(&server, "ada");
    let answer = answer_to(&line.call("order", json!({})).await);
    let reply = line.call("order", answer).await;
    assert!(text(&reply).contains("dismissed"), "{reply}");
}
