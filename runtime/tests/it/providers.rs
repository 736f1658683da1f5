//! Tools that are known only at run time.

use std::sync::Arc;
use std::time::Duration;

use grove_mcp::prelude::*;
use grove_mcp::{ProviderCall, ResultGuard, Tier, ToolProvider, ToolSpec, async_trait, json};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, sleep};

use crate::{client, server, tool_names};

#[derive(Clone, Default)]
struct Remote {
    tools: Arc<Mutex<Vec<ToolSpec>>>,
    changed: Arc<Notify>,
    delay: Duration,
}

impl Remote {
    fn with(tools: impl IntoIterator<Item = ToolSpec>) -> Self {
        let tools = Arc::new(Mutex::new(Vec::from_iter(tools)));
        Self {
            tools,
            ..Self::default()
        }
    }

    fn after(seconds: u64) -> Self {
        let delay = Duration::from_secs(seconds);
        Self {
            delay,
            ..Self::with([read("get")])
        }
    }
}

#[async_trait]
impl ToolProvider for Remote {
    async fn tools(&self) -> Result<Vec<ToolSpec>> {
        sleep(self.delay).await;
        Ok(self.tools.lock().await.clone())
    }

    async fn call(&self, call: ProviderCall) -> Result<ToolOutput> {
        let text = format!(
            "{} {} {}",
            call.name(),
            json!(call.arguments()),
            call.permit().is_some()
        );
        Ok(Content::text(text).into())
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }
}

fn read(name: &str) -> ToolSpec {
    ToolSpec::new(name, Tier::Read)
}

#[tokio::test]
async fn names_are_namespaced_portable_and_distinct() {
    let long = "x".repeat(100);
    let own_names = ["get", "a.b", "a/b", &long];
    let client = client(server().provider("db", Remote::with(own_names.map(read))));
    let names = tool_names(&client).await;
    assert_eq!(names[..2], ["db__get", "db__a_b_108bf50c"]);
    assert_eq!(names.len(), own_names.len());
    for (name, own_name) in names.iter().zip(own_names) {
        let name = name.as_str().unwrap();
        assert!(name.len() <= 64, "{name}");
        assert_eq!(
            client.call_json(name, json!({})).await.unwrap().text(),
            format!("{own_name} {{}} false")
        );
    }
}

#[tokio::test]
async fn a_provided_write_is_guarded_and_its_schema_left_open() {
    let schema =
        json!({"type": "object", "properties": {"confirm": {"type": ["integer", "null"]}}});
    let put = ToolSpec::new("put", Tier::Write).with_input_schema(schema.clone());
    let client = client(server().provider("", Remote::with([put])));

    let mut advertised = client.tools().await[0]["inputSchema"].clone();
    advertised["properties"]
        .as_object_mut()
        .unwrap()
        .remove("grove_confirm")
        .unwrap();
    assert_eq!(advertised, schema);

    let code = async |arguments| {
        client
            .call_json("put", arguments)
            .await
            .unwrap_err()
            .code()
            .to_owned()
    };
    assert_eq!(code(json!({"confirm": 1})).await, "confirmation_required");
    assert_eq!(code(json!({"confirm": true})).await, "invalid_arguments");
    let output = client
        .call_json(
            "put",
            json!({"confirm": "1", "extra": null, "grove_confirm": true}),
        )
        .await;
    assert_eq!(
        output.unwrap().text(),
        r#"put {"confirm":1,"extra":null} true"#
    );
}

#[tokio::test]
async fn a_provided_tool_may_have_its_own_cap() {
    let small = read("small").with_result_guard(ResultGuard::new(10));
    let client = client(server().provider("", Remote::with([small, read("usual")])));
    assert!(
        client
            .call_json("small", json!({}))
            .await
            .unwrap()
            .text()
            .contains("[truncated")
    );
    assert_eq!(
        client.call_json("usual", json!({})).await.unwrap().text(),
        "usual {} false"
    );
}

#[tokio::test(start_paused = true)]
async fn slow_providers_delay_a_list_together_and_only_once() {
    let server = server()
        .provider("a", Remote::after(4))
        .provider("b", Remote::after(5));
    let client = client(server.provider("late", Remote::after(30)));
    let start = Instant::now();
    for _ in 0..2 {
        assert_eq!(tool_names(&client).await, ["a__get", "b__get"]);
    }
    assert_eq!(start.elapsed().as_secs(), 10);
    sleep(Duration::from_secs(30)).await;
    assert_eq!(tool_names(&client).await, ["a__get", "b__get", "late__get"]);
}

#[tokio::test(start_paused = true)]
async fn the_list_follows_the_provider() {
    let remote = Remote::with([read("old")]);
    let client = client(server().provider("", remote.clone()));
    assert_eq!(tool_names(&client).await, ["old"]);

    *remote.tools.lock().await = vec![read("new"), read("odd").with_input_schema(json!(true))];
    remote.changed.notify_one();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(tool_names(&client).await, ["new"]);
}
