//! Prompts and resources that are known only at run time, and the pages of every list.
#![cfg(test)]

use std::num::NonZeroUsize;

use grove_mcp::prelude::*;
use grove_mcp::{
    Icon, JsonObject, ListRequest, Page, PromptProvider, PromptSpec, ResourceProvider,
    ResourceSpec, TestClient, Value, async_trait, code, json,
};

use crate::line::{Line, built};
use crate::{client, server};

/// Each caller has this many rows, and one prompt.
pub(crate) struct Rows(pub(crate) usize);

#[async_trait]
impl ResourceProvider for Rows {
    async fn resources(&self, request: &ListRequest) -> Result<Page<ResourceSpec>> {
        let owner = request.context().caller().id();
        request.page_of(
            (0..self.0)
                .map(|row| ResourceSpec::new(format!("rows://{owner}/{row}"), row.to_string())),
        )
    }

    async fn templates(&self, _: &ListRequest) -> Result<Page<ResourceSpec>> {
        let icon = Icon::new("https://example.test/row.png").with_size("48x48");
        let template = ResourceSpec::template("rows://{owner}/{row}", "row");
        Ok(Page::last([template
            .with_icon(icon)
            .with_meta("example.test/table", "rows")]))
    }

    async fn read(&self, uri: &str, context: &Context) -> Result<ToolOutput> {
        let row = uri.strip_prefix(&format!("rows://{}/", context.caller().id()));
        let row = row.or_fail(code::NOT_FOUND, "No such row")?;
        assert_ne!(row, "broken");
        Ok(ToolOutput::from(Content::text(format!("row {row}")))
            .with_meta("example.test/version", 2))
    }

    async fn complete(
        &self,
        _: &str,
        variable: &str,
        typed: &str,
        context: &Context,
    ) -> Result<Vec<String>> {
        let owner = context.filled_argument("owner").unwrap_or_default();
        Ok(vec![format!("{owner}{typed}{variable}")])
    }
}

#[async_trait]
impl PromptProvider for Rows {
    async fn prompts(&self, request: &ListRequest) -> Result<Page<PromptSpec>> {
        let name = format!("greet_{}", request.context().caller().id());
        Ok(Page::last([
            PromptSpec::new(name).with_argument("word", "", true)
        ]))
    }

    async fn get(
        &self,
        name: &str,
        arguments: JsonObject,
        context: &Context,
    ) -> Result<ToolOutput> {
        let owner = name
            .strip_prefix("greet_")
            .filter(|owner| *owner == context.caller().id());
        let owner = owner.or_fail(code::NOT_FOUND, "No such prompt")?;
        Ok(Content::text(format!("{} {owner}", json!(arguments))).into())
    }
}

#[grove_resource(uri = "about://rows")]
pub(crate) async fn about() -> &'static str {
    "rows"
}

#[grove_tool(tier = "read")]
async fn first() {}

#[grove_tool(tier = "read")]
async fn second() {}

fn table(rows: usize) -> ServerBuilder {
    server()
        .resource::<about>()
        .resource_provider(Rows(rows))
        .prompt_provider(Rows(rows))
}

pub(crate) async fn column(client: &TestClient, method: &str, key: &str) -> Vec<Value> {
    let items = client.list(method).await.unwrap();
    items.iter().map(|item| item[key].clone()).collect()
}

#[tokio::test]
async fn each_caller_lists_and_reads_its_own_on_every_revision() {
    for revision in TestClient::revisions() {
        let ada = client(table(2)).on(revision).as_caller(Caller::new("ada"));
        let uris = column(&ada, "resources/list", "uri").await;
        assert_eq!(
            uris,
            ["about://rows", "rows://ada/0", "rows://ada/1"],
            "{revision}"
        );
        assert_eq!(column(&ada, "prompts/list", "name").await, ["greet_ada"]);
        assert_eq!(
            ada.resource("rows://ada/1").await.unwrap()[0]["text"],
            "row 1"
        );
        let prompt = ada
            .prompt("greet_ada", json!({"word": "hi"}))
            .await
            .unwrap();
        assert_eq!(prompt.text(), r#"{"word":"hi"} ada"#);

        let bob = ada.as_caller(Caller::new("bob"));
        assert_eq!(
            bob.resource("rows://ada/1").await.unwrap_err().code(),
            "not_found"
        );
        assert!(bob.prompt("greet_ada", json!({})).await.is_err());
    }
}

#[tokio::test]
async fn pages_hold_every_item_once_whatever_their_size() {
    for size in [1, 2, 3, 7, 8, 9] {
        let server = table(7)
            .resource_provider(Rows(0))
            .tool::<first>()
            .tool::<second>();
        let client = client(server.page_size(NonZeroUsize::new(size).unwrap()));
        let names = column(&client, "resources/list", "name").await;
        assert_eq!(
            names,
            ["about", "0", "1", "2", "3", "4", "5", "6"],
            "{size}"
        );
        assert_eq!(
            column(&client, "tools/list", "name").await,
            ["first", "second"]
        );
        for (method, key) in [("resources/list", "resources"), ("tools/list", "tools")] {
            let page = client.request(method, json!({})).await.unwrap();
            assert!(
                (1..=size).contains(&page[key].as_array().unwrap().len()),
                "{page}"
            );
        }
    }
    let page = client(table(5000))
        .request("resources/list", json!({}))
        .await
        .unwrap();
    assert_eq!(page["resources"].as_array().unwrap().len(), 1000);
}

#[tokio::test]
async fn a_cursor_that_the_server_did_not_give_is_refused() {
    let client = client(table(3).tool::<first>());
    for method in [
        "resources/list",
        "resources/templates/list",
        "prompts/list",
        "tools/list",
    ] {
        for cursor in ["nonsense", "99:", "-1:0", "\u{0}"] {
            let error = client
                .request(method, json!({"cursor": cursor}))
                .await
                .unwrap_err();
            assert_eq!(error.code(), code::INVALID_CURSOR, "{method} {cursor}");
        }
    }
}

#[tokio::test]
async fn a_template_completes_and_has_its_icon_and_meta() {
    let client = client(table(0));
    let template = client
        .list("resources/templates/list")
        .await
        .unwrap()
        .remove(0);
    assert_eq!(
        template["icons"],
        json!([{"src": "https://example.test/row.png", "sizes": ["48x48"]}])
    );
    assert_eq!(template["_meta"], json!({"example.test/table": "rows"}));
    let params = json!({
        "ref": {"type": "ref/resource", "uri": template["uriTemplate"]},
        "argument": {"name": "row", "value": "first_"},
        "context": {"arguments": {"owner": "adas_"}},
    });
    let completed = client.request("completion/complete", params).await.unwrap();
    assert_eq!(completed["completion"]["values"], json!(["adas_first_row"]));
    let read = client
        .request("resources/read", json!({"uri": "rows://local/0"}))
        .await;
    assert_eq!(read.unwrap()["_meta"]["example.test/version"], 2);
}

#[tokio::test]
async fn a_provider_that_panics_fails_only_that_request() {
    let client = client(table(1));
    assert_eq!(
        client
            .resource("rows://local/broken")
            .await
            .unwrap_err()
            .code(),
        code::INTERNAL_ERROR
    );
    client.resource("rows://local/0").await.unwrap();
}

#[tokio::test]
async fn a_client_hears_of_changes_to_lists_and_to_what_it_may_read() {
    let server = table(1);
    let changes = server.changes();
    let line = Line::session(&built(server), "ada").await;
    for (uri, key) in [("rows://ada/0", "result"), ("rows://bob/0", "error")] {
        let reply = line
            .ask(1, "resources/subscribe", json!({"uri": uri}))
            .await;
        assert!(reply[key].is_object(), "{reply}");
    }
    changes.resource("rows://bob/0");
    changes.resource("rows://ada/0");
    changes.resources();
    changes.prompts();
    assert_eq!(line.next().await["params"]["uri"], "rows://ada/0");
    assert_eq!(
        line.next().await["method"],
        "notifications/resources/list_changed"
    );
    assert_eq!(
        line.next().await["method"],
        "notifications/prompts/list_changed"
    );
}
