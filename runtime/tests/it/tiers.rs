//! Rules, scopes, rate limits and middleware: what decides whether a tool runs.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use grove_mcp::prelude::*;
use grove_mcp::{
    Call, Middleware, Next, PermissionFilter, RateLimit, Rule, TestClient, Tier, async_trait, json,
};

use crate::{client, outcomes, server, tool_names};

type Runs = Arc<AtomicU32>;

/// Publish a post.
#[grove_tool(tier = "write", scopes = ["posts:write"])]
async fn publish(runs: &Runs, _permit: &WritePermit, _title: Option<String>) {
    runs.fetch_add(1, Ordering::Relaxed);
}

#[grove_tool(tier = "dangerous")]
async fn purge(runs: &Runs, _permit: &DangerousPermit) {
    runs.fetch_add(1, Ordering::Relaxed);
}

#[grove_tool(tier = "write")]
async fn rsvp(confirm: bool) -> bool {
    confirm
}

#[grove_tool(tier = "read")]
async fn whoami(caller: &Caller) -> String {
    format!("{} {:?}", caller.id(), caller.data::<u8>())
}

fn blog(configure: impl FnOnce(ServerBuilder) -> ServerBuilder) -> (TestClient, Runs) {
    let runs = Runs::default();
    let server = server()
        .state(Arc::clone(&runs))
        .tool::<publish>()
        .tool::<purge>();
    (
        client(configure(server.tool::<rsvp>().tool::<whoami>())),
        runs,
    )
}

#[tokio::test]
async fn a_tool_runs_only_when_its_rule_says_so() {
    let cases = [
        ("publish", Tier::Write, Rule::Allow, false, None),
        ("publish", Tier::Write, Rule::Confirm, true, None),
        (
            "publish",
            Tier::Write,
            Rule::Confirm,
            false,
            Some("confirmation_required"),
        ),
        (
            "publish",
            Tier::Write,
            Rule::Ask,
            true,
            Some("approval_unavailable"),
        ),
        ("publish", Tier::Write, Rule::Deny, true, Some("denied")),
        (
            "purge",
            Tier::Dangerous,
            Rule::Ask,
            true,
            Some("approval_unavailable"),
        ),
        ("purge", Tier::Write, Rule::Allow, true, Some("denied")),
    ];
    for (name, tier, rule, confirm, refusal) in cases {
        let (client, runs) =
            blog(|server| server.permissions(PermissionFilter::default().rule(tier, rule)));
        let error = client
            .call_json(name, json!({"confirm": confirm}))
            .await
            .err();
        let case = format!("{name} under {tier}={rule}");
        assert_eq!(error.as_ref().map(Error::code), refusal, "{case}");
        assert_eq!(
            runs.load(Ordering::Relaxed),
            u32::from(refusal.is_none()),
            "{case}"
        );
        assert_eq!(
            tool_names(&client).await.contains(&json!(name)),
            refusal != Some("denied"),
            "{case}"
        );
        let expected: &[&str] = if refusal.is_some() {
            &["refused"]
        } else {
            &["started", "ok"]
        };
        assert_eq!(outcomes(&client), expected, "{case}");
    }
}

#[tokio::test]
async fn a_refusal_says_what_would_happen_and_how_to_confirm() {
    let (client, _) = blog(|server| server);
    let error = client
        .call(publish {
            _title: Some("Hi".into()),
        })
        .await
        .unwrap_err();
    assert_eq!(
        error.detail("would_run").unwrap(),
        "Publish a post.\npublish({\"title\":\"Hi\"})"
    );
    assert!(error.hint().unwrap().contains("\"confirm\": true"));
}

#[tokio::test]
async fn a_tools_own_confirm_confirms_nothing() {
    let (client, _) = blog(|server| server);
    let error = client.call(rsvp { confirm: true }).await.unwrap_err();
    assert!(error.hint().unwrap().contains("grove_confirm"), "{error:?}");
    assert!(
        !client
            .confirmed()
            .call(rsvp { confirm: false })
            .await
            .unwrap()
    );
}

#[tokio::test]
async fn scopes_filter_the_list_and_guard_the_call() {
    let (client, runs) = blog(|server| server);
    let reader = client
        .confirmed()
        .as_caller(Caller::new("reader").with_data(7_u8));
    assert_eq!(tool_names(&reader).await, ["rsvp", "whoami"]);
    assert_eq!(reader.call(whoami {}).await.unwrap(), "reader Some(7)");
    assert_eq!(
        reader
            .call(publish { _title: None })
            .await
            .unwrap_err()
            .code(),
        "insufficient_scope"
    );
    assert!(
        !reader
            .call_json("publsh", json!({}))
            .await
            .unwrap_err()
            .message()
            .contains("publish")
    );
    assert_eq!(runs.load(Ordering::Relaxed), 0);

    let author = reader.as_caller(Caller::new("author").with_scopes(["posts:write"]));
    author.call(publish { _title: None }).await.unwrap();
}

#[tokio::test]
async fn each_caller_has_their_own_rate_limit() {
    let (client, _) = blog(|server| server.rate_limiter(RateLimit::per_minute(NonZeroU32::MIN)));
    for id in ["one", "two"] {
        let client = client.as_caller(Caller::new(id));
        client.call(whoami {}).await.unwrap();
        let error = client.call(whoami {}).await.unwrap_err();
        assert!(
            error.detail("retry_after_seconds").unwrap().as_u64() > Some(1),
            "{error:?}"
        );
    }
}

struct NoShouting;

#[async_trait]
impl Middleware for NoShouting {
    async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        match call
            .arguments()
            .get("title")
            .and_then(|title| title.as_str())
        {
            Some("LOUD") => Err(Error::new("too_loud", call.tool().name())),
            Some("panic") => panic!("in middleware"),
            _ => next.run(call).await,
        }
    }
}

#[tokio::test]
async fn middleware_runs_after_validation_and_before_confirmation() {
    let (client, runs) = blog(|server| server.middleware(NoShouting));
    let cases = [
        (json!({"title": "LOUD", "extra": 1}), "invalid_arguments"),
        (json!({"title": "LOUD"}), "too_loud"),
        (json!({"title": "panic", "confirm": true}), "internal_error"),
        (json!({"title": "calm"}), "confirmation_required"),
    ];
    for (arguments, code) in cases {
        assert_eq!(
            client
                .call_json("publish", arguments)
                .await
                .unwrap_err()
                .code(),
            code
        );
    }
    assert_eq!(runs.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn an_alias_is_unlisted_and_shares_its_tools_fate() {
    let allowed = PermissionFilter::default()
        .allow_tools(["old_whoami", "rsvp"])
        .unwrap();
    let (client, _) = blog(|server| server.alias_prefix("old_").permissions(allowed));
    assert_eq!(tool_names(&client).await, ["rsvp", "whoami"]);
    client.call_json("old_whoami", json!({})).await.unwrap();
    assert_eq!(
        client
            .call_json("old_publish", json!({}))
            .await
            .unwrap_err()
            .code(),
        "denied"
    );
}
