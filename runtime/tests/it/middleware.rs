//! A server's own code around every kind of request.
#![cfg(test)]

use std::num::NonZeroU32;

use grove_mcp::prelude::*;
use grove_mcp::{
    Call, ListItem, ListRequest, Middleware, Next, NextList, Page, RateLimit, Value, async_trait,
    json,
};

use crate::listings::{Rows, column};
use crate::{client, server, tool_names};

struct Tenant(String);

/// Takes the tenant from a header, or else from `_meta`.
pub(crate) struct Tenancy;

#[async_trait]
impl Middleware for Tenancy {
    async fn admit(&self, context: Context) -> Result<Context> {
        let in_meta = context.meta("example.test/tenant").and_then(Value::as_str);
        let tenant = context.header("X-Tenant").or(in_meta);
        let tenant = tenant.or_fail("no_tenant", "Name a tenant")?.to_owned();
        Ok(context.with_caller_data(Tenant(tenant)))
    }
}

#[grove_tool(tier = "read")]
async fn whose(tenant: &Tenant) -> String {
    tenant.0.clone()
}

#[grove_tool(tier = "write")]
async fn stock(#[arg(max = 10)] count: u8) -> u8 {
    count
}

#[tokio::test]
async fn admit_sees_every_request_with_its_meta_and_headers() {
    let server = server()
        .middleware(Tenancy)
        .caller_data::<Tenant>()
        .tool::<whose>();
    let client = client(server.resource_provider(Rows(1)).prompt_provider(Rows(1)));
    let reference = json!({"type": "ref/resource", "uri": "rows://{owner}/{row}"});
    for (method, params) in [
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("tools/call", json!({"name": "whose"})),
        ("prompts/get", json!({"name": "greet_local"})),
        ("resources/read", json!({"uri": "rows://local/0"})),
        ("resources/subscribe", json!({"uri": "rows://local/0"})),
        (
            "completion/complete",
            json!({"ref": reference, "argument": {"name": "row", "value": ""}}),
        ),
    ] {
        let error = client.request(method, params.clone()).await.unwrap_err();
        assert_eq!(error.code(), "no_tenant", "{method}");
        client
            .with_header("x-tenant", "oak")
            .request(method, params)
            .await
            .unwrap();
    }
    let by_meta = client.with_meta("example.test/tenant", "elm");
    assert_eq!(by_meta.call(whose {}).await.unwrap(), "elm");
    assert_eq!(tool_names(&by_meta).await, ["whose"]);
}

#[tokio::test]
async fn a_tool_is_not_listed_for_a_caller_who_lacks_its_data() {
    let client = client(
        server()
            .caller_data::<Tenant>()
            .tool::<whose>()
            .tool::<stock>(),
    );
    assert_eq!(tool_names(&client).await, ["stock"]);
    let tenant = client.as_caller(Caller::new("ada").with_data(Tenant("oak".into())));
    assert_eq!(tool_names(&tenant).await, ["whose", "stock"]);
}

#[grove_resource(uri = "files://{name}")]
async fn file(tenant: &Tenant, name: String) -> Result<String> {
    (name == tenant.0)
        .then_some(name)
        .or_fail("not_found", "No such file")
}

#[grove_resource(uri = "news://{day}")]
async fn news(day: u8) -> Result<String> {
    Err(Error::new("not_found", format!("Day {day} has not come")))
}

#[grove_resource(uri = "diaries://{name}")]
async fn diary(caller: &Caller, name: String) -> Result<String> {
    (name == caller.id())
        .then_some(name)
        .or_fail("not_found", "No such diary")
}

#[tokio::test]
async fn nobody_can_watch_what_is_kept_from_them() {
    let shelves = || {
        server()
            .caller_data::<Tenant>()
            .resource::<file>()
            .resource::<news>()
            .resource::<diary>()
    };
    let ada = Caller::new("ada").with_data(Tenant("oak".into()));
    let plain = client(shelves()).as_caller(ada.clone());
    let guarded = client(shelves().middleware(Tenancy))
        .as_caller(ada)
        .with_header("x-tenant", "oak");
    for (client, uri, may) in [
        (&plain, "files://oak", true),
        (&plain, "files://elm", false),
        (&plain, "diaries://ada", true),
        (&plain, "diaries://bob", false),
        (&plain, "news://1", true),
        (&guarded, "news://1", false),
        (&guarded, "files://oak", true),
    ] {
        let subscribed = client
            .request("resources/subscribe", json!({"uri": uri}))
            .await;
        assert_eq!(subscribed.is_ok(), may, "{uri}");
    }
}

#[tokio::test]
async fn a_subscription_past_the_rate_limit_says_so() {
    let client = client(
        server()
            .resource_provider(Rows(1))
            .rate_limiter(RateLimit::per_minute(NonZeroU32::MIN)),
    );
    let subscribe = || client.request("resources/subscribe", json!({"uri": "rows://local/0"}));
    subscribe().await.unwrap();
    assert_eq!(subscribe().await.unwrap_err().code(), "rate_limited");
}

struct Doorman;

#[async_trait]
impl Middleware for Doorman {
    async fn admit(&self, context: Context) -> Result<Context> {
        context.roots("roots").await?;
        Ok(context)
    }
}

#[tokio::test]
async fn a_question_that_could_never_be_answered_is_an_error() {
    let client = client(server().middleware(Doorman).tool::<stock>()).on("2026-07-28");
    let client = client.answering("roots", json!({"roots": []}));
    assert_eq!(
        client.call(stock { count: 1 }).await.unwrap_err().code(),
        "question_too_early"
    );
}

struct Double;

#[async_trait]
impl Middleware for Double {
    async fn handle(&self, mut call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        let count = call.arguments()["count"].as_u64().unwrap();
        call.arguments_mut()
            .insert("count".into(), (2 * count).into());
        next.run(call).await
    }
}

#[tokio::test]
async fn changed_arguments_are_the_ones_validated_approved_and_audited() {
    let client = client(server().middleware(Double).tool::<stock>()).approving(true);
    for revision in ["2025-11-25", "2026-07-28"] {
        assert_eq!(
            client.on(revision).call(stock { count: 4 }).await.unwrap(),
            8
        );
        let question = client.heard("elicitation/create").pop().unwrap();
        assert!(
            question["message"].as_str().unwrap().contains('8'),
            "{question}"
        );
        assert_eq!(
            client
                .audit()
                .iter()
                .rfind(|it| it["outcome"] == "started")
                .unwrap()["arguments"]["count"],
            8
        );
    }
    assert_eq!(
        client.call(stock { count: 6 }).await.unwrap_err().code(),
        "invalid_arguments"
    );
}

/// Marks each result with what was asked for, and hides row 0.
struct Stamp;

#[async_trait]
impl Middleware for Stamp {
    async fn handle_prompt(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        let stamp = Content::text(format!("from {}", call.target()));
        Ok(next.run(call).await?.followed_by(stamp))
    }

    async fn handle_resource(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
        call.context()
            .add_result_meta("example.test/read", call.target());
        next.run(call).await
    }

    async fn handle_completion(&self, _: Call<'_>, _: Next<'_>) -> Result<ToolOutput> {
        Err(Error::new("no_hints", "Type it out"))
    }

    async fn handle_list(
        &self,
        request: ListRequest,
        next: NextList<'_>,
    ) -> Result<Page<ListItem>> {
        let mut page = next.run(request).await?;
        page.items
            .retain(|item| item.uri() != Some("rows://local/0") && item.tool().is_none());
        Ok(page)
    }
}

#[tokio::test]
async fn prompts_resources_completions_and_lists_are_wrapped() {
    let server = server().middleware(Stamp).tool::<stock>();
    let client = client(server.resource_provider(Rows(2)).prompt_provider(Rows(2)));
    let prompt = client.prompt("greet_local", json!({})).await.unwrap();
    assert!(prompt.text().ends_with("from greet_local"), "{prompt:?}");
    let read = client
        .request("resources/read", json!({"uri": "rows://local/1"}))
        .await;
    assert_eq!(
        read.unwrap()["_meta"]["example.test/read"],
        "rows://local/1"
    );
    let params = json!({
        "ref": {"type": "ref/resource", "uri": "rows://{owner}/{row}"},
        "argument": {"name": "row", "value": ""},
    });
    assert_eq!(
        client
            .request("completion/complete", params)
            .await
            .unwrap_err()
            .code(),
        "no_hints"
    );
    assert_eq!(column(&client, "resources/list", "name").await, ["1"]);
    assert_eq!(tool_names(&client).await.len(), 0);
}
