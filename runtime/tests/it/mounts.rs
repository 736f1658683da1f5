//! One server inside another.
#![cfg(test)]

use std::sync::mpsc;

use grove_mcp::prelude::*;
use grove_mcp::{PermissionFilter, Rule, TestClient, Tier, json};

use crate::line::{Line, built};
use crate::listings::{Rows, column};
use crate::{NoAudit, client, endings, server, tool_names};

struct Motto(&'static str);

#[grove_type]
struct Name {
    name: String,
}

#[grove_tool(tier = "read")]
async fn motto(motto: &Motto) -> String {
    motto.0.to_owned()
}

#[grove_tool(tier = "write")]
async fn rename(context: &Context) -> Result<Option<String>> {
    let answer = context.ask::<Name>("name", "To what?").await?;
    Ok(answer.accepted().map(|answer| answer.name))
}

#[grove_tool(tier = "read", scopes = ["staff"])]
async fn rota() {}

fn inner() -> ServerBuilder {
    let tools = Toolset::new()
        .tool::<motto>()
        .tool::<rename>()
        .tool::<rota>();
    (server().toolset(tools).state(Motto("the inner motto")))
        .resource_provider(Rows(2))
        .prompt_provider(Rows(2))
}

#[tokio::test]
async fn all_that_it_offers_appears_under_the_prefix() {
    let outer = server()
        .state(Motto("outer"))
        .tool::<motto>()
        .mount("in", inner());
    let client = client(outer);
    assert_eq!(
        tool_names(&client).await,
        ["motto", "in__motto", "in__rename", "in__rota"]
    );
    assert_eq!(client.call(motto {}).await.unwrap(), "outer");
    assert_eq!(
        client
            .call_json("in__motto", json!({}))
            .await
            .unwrap()
            .text(),
        "the inner motto"
    );

    let uris = column(&client, "resources/list", "uri").await;
    assert_eq!(uris, ["in+rows://local/0", "in+rows://local/1"]);
    let contents = client
        .resource("in+rows://local/1")
        .await
        .unwrap()
        .remove(0);
    assert_eq!(
        (&contents["uri"], &contents["text"]),
        (&uris[1], &json!("row 1"))
    );
    assert!(client.resource("rows://local/1").await.is_err());
    let templates = column(&client, "resources/templates/list", "uriTemplate").await;
    assert_eq!(templates, ["in+rows://{owner}/{row}"]);
    assert_eq!(
        column(&client, "prompts/list", "name").await,
        ["in__greet_local"]
    );
    assert_eq!(
        client
            .prompt("in__greet_local", json!({}))
            .await
            .unwrap()
            .text(),
        "{} local"
    );
}

#[tokio::test]
async fn its_write_is_approved_once_and_may_ask_on_every_revision() {
    for revision in TestClient::revisions().skip(2) {
        let client = client(server().mount("in", inner())).on(revision);
        let refused = client.call_json("in__rename", json!({})).await.unwrap_err();
        assert_eq!(refused.code(), "confirmation_required");

        let client = (client.approving(true)).answering(
            "name",
            json!({"action": "accept", "content": {"name": "Oak"}}),
        );
        let output = client.call_json("in__rename", json!({})).await.unwrap();
        assert!(output.text().contains("Oak"), "{revision}: {output:?}");
        assert_eq!(client.heard("elicitation/create").len(), 2, "{revision}");
        assert_eq!(endings(&client), ["refused", "started", "ok"]);
    }
}

#[tokio::test]
async fn the_stricter_of_the_two_servers_rules_holds() {
    let deny = || PermissionFilter::default().rule(Tier::Write, Rule::Deny);
    for outer in [
        server().permissions(deny()).mount("in", inner()),
        server().mount("in", inner().permissions(deny())),
    ] {
        let client = client(outer).as_caller(Caller::new("ada")).approving(true);
        assert_eq!(tool_names(&client).await, ["in__motto"]);
        for tool in ["in__rename", "in__rota"] {
            assert!(client.call_json(tool, json!({})).await.is_err(), "{tool}");
        }
        assert_eq!(client.heard("elicitation/create").len(), 0);
    }
}

#[tokio::test]
async fn the_outer_servers_secrets_are_masked_in_its_results() {
    let outer = server().mount("in", inner());
    outer.secrets().add("the inner motto");
    let output = client(outer)
        .call_json("in__motto", json!({}))
        .await
        .unwrap();
    assert!(!output.text().contains("inner"), "{output:?}");
}

#[tokio::test]
async fn its_changes_and_its_closing_reach_through() {
    let (done, closed) = mpsc::channel();
    let inner = inner()
        .audit(NoAudit)
        .on_close(async move { done.send(()).unwrap() });
    let changes = inner.changes();
    let outer = built(server().mount("in", inner.build().unwrap()));
    let line = Line::session(&outer, "ada").await;
    line.ask(1, "resources/subscribe", json!({"uri": "in+rows://ada/0"}))
        .await;
    changes.resource("rows://ada/0");
    assert_eq!(line.next().await["params"]["uri"], "in+rows://ada/0");
    outer.close().await;
    closed.try_recv().unwrap();
}
