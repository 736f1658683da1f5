//! Groups of tools as values, and closures that come and go.
#![cfg(test)]

use grove_mcp::prelude::*;
use grove_mcp::{PermissionFilter, Rule, TestClient, Tier, ToolSpec, Value, json};

use crate::line::{Line, built};
use crate::{client, outcomes, server, tool_names};

struct Shelf(u8);

#[grove_tool(tier = "read")]
async fn count(shelf: &Shelf) -> u8 {
    shelf.0
}

#[grove_tool(tier = "write")]
async fn lend() {}

#[grove_tool(tier = "read")]
async fn hours() {}

fn books() -> Toolset {
    Toolset::new()
        .tool::<count>()
        .tool::<lend>()
        .state(Shelf(3))
}

#[tokio::test]
async fn a_group_is_merged_or_left_out_as_one() {
    let front = || Toolset::new().tool::<hours>();
    let cases: [(_, &[&str]); 4] = [
        (front().merge(books()), &["hours", "count", "lend"]),
        (front().merge(None::<Toolset>), &["hours"]),
        (books().without("lend"), &["count"]),
        (books().retain(|tool| tool.tier() == Tier::Write), &["lend"]),
    ];
    for (group, names) in cases {
        assert_eq!(tool_names(&client(server().toolset(group))).await, names);
    }
    assert_eq!(
        client(server().toolset(books()))
            .call(count {})
            .await
            .unwrap(),
        3
    );
}

#[test]
fn a_mistake_in_a_group_is_named_at_assembly() {
    for (group, cause) in [
        (books().without("lent"), "`lent`"),
        (books().merge(Toolset::new().tool::<lend>()), "lend"),
        (books().merge(Toolset::new().state(Shelf(1))), "Shelf"),
    ] {
        let error = TestClient::new(server().toolset(group)).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[grove_type]
struct Loan {
    days: u8,
}

#[tokio::test]
async fn a_closure_is_guarded_like_any_tool() {
    let server = server().tool::<hours>();
    let registry = server.registry();
    let client = client(server);
    let renew = |name| {
        registry.add(ToolSpec::new(name, Tier::Write), |loan: Loan, call| async move {
            Ok(format!("{} {}", loan.days, call.permit().is_some()))
        })
    };
    renew("renew").unwrap();
    for taken in ["renew", "hours", "no spaces"] {
        assert!(renew(taken).unwrap_err().message().contains(taken));
    }

    let call = async |arguments| client.call_json("renew", arguments).await;
    assert_eq!(
        call(json!({"days": 700, "confirm": true}))
            .await
            .unwrap_err()
            .code(),
        "invalid_arguments"
    );
    assert_eq!(
        call(json!({"days": 7})).await.unwrap_err().code(),
        "confirmation_required"
    );
    assert_eq!(
        call(json!({"days": 7, "confirm": true}))
            .await
            .unwrap()
            .text(),
        "7 true"
    );
    assert_eq!(outcomes(&client), ["refused", "refused", "started", "ok"]);

    assert!(registry.remove("renew") && !registry.remove("hours"));
    assert_eq!(tool_names(&client).await, ["hours"]);
}

#[tokio::test]
async fn the_operators_rules_hold_for_closures_added_early_or_late() {
    let server = server();
    let registry = server.registry();
    let add = |name, tier| {
        registry
            .add(ToolSpec::new(name, tier), |_: Value, _| async { Ok(()) })
            .unwrap()
    };
    add("early", Tier::Write);
    let server =
        built(server.permissions(PermissionFilter::default().rule(Tier::Write, Rule::Deny)));
    add("late", Tier::Write);

    let line = Line::session(&server, "ada").await;
    add("look", Tier::Read);
    assert_eq!(
        line.next().await["method"],
        "notifications/tools/list_changed"
    );
    let tools = line.ask(1, "tools/list", json!({})).await["result"]["tools"].take();
    assert_eq!(
        (&tools[0]["name"], &tools[1]),
        (&json!("look"), &Value::Null)
    );
}

#[grove_type]
struct Branch {
    twigs: Vec<Branch>,
}

#[grove_type]
#[serde(tag = "kind")]
enum Cut {
    Prune { branch: Branch },
    Fell,
}

#[grove_type]
struct Job {
    #[serde(flatten)]
    cut: Cut,
}

#[tokio::test]
async fn a_closures_schema_is_enforced_or_refused() {
    let server = server();
    let (registry, read) = (server.registry(), |name| ToolSpec::new(name, Tier::Read));
    let dangling = json!({"type": "object", "properties": {"tree": {"$ref": "#/$defs/tree"}}});
    let refused = registry.add(
        read("odd").with_input_schema(dangling),
        async |_: Value, _| Ok(()),
    );
    assert!(refused.unwrap_err().message().contains("/$defs/tree"));

    registry
        .add(read("work"), async |_: Job, _| Ok(()))
        .unwrap();
    let client = client(server);
    for (key, is_known) in [("twigs", true), ("twig", false)] {
        let job = json!({"kind": "Prune", "branch": {"twigs": [{"twigs": [], key: []}]}});
        assert_eq!(
            client.call_json("work", job).await.is_ok(),
            is_known,
            "{key}"
        );
    }
}

#[test]
fn a_rule_for_a_slip_is_refused_though_tools_may_come_later() {
    for (name, starts) in [
        ("lend", true),
        ("renew", true),
        ("lned", false),
        ("Lend", false),
        ("writes", false),
        ("", false),
    ] {
        let server = server().toolset(books());
        let _registry = server.registry();
        let rules = PermissionFilter::default().tool_rule(name, Rule::Deny);
        assert_eq!(
            TestClient::new(server.permissions(rules)).is_ok(),
            starts,
            "{name}"
        );
    }
}
