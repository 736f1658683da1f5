//! The argument fuzzer finds each kind of fault, and leaves a sound server alone.

mod reach;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use grove_mcp::prelude::*;
use grove_mcp::{ArgumentFuzzer, PermissionFilter, Rule, TestClient, Tier, json};

const KEY: &str = "acorn-key-91";

#[derive(Clone, Default)]
struct Felled(Arc<AtomicUsize>);

#[grove_type]
struct Share {
    #[schemars(range(max = 100))]
    percent: u32,
}

#[grove_type]
#[serde(tag = "kind")]
enum Shape {
    Round {
        radius: f64,
    },
    Row {
        trees: Vec<u8>,
        name: Option<String>,
    },
}

/// Has no fault.
#[grove_tool(tier = "read")]
async fn survey(shape: Shape, #[arg(min = 3, max = 9)] depth: i8) -> String {
    format!("{} at {depth}", json!(shape))
}

/// Panics on a character of several bytes.
#[grove_tool(tier = "read")]
async fn initial(name: String, title: Option<String>) -> String {
    format!(
        "{}{}",
        title.unwrap_or_default(),
        &name[..name.len().min(1)]
    )
}

/// Panics on a long name, and from then on with any.
#[grove_tool(tier = "read")]
async fn label(labels: &Mutex<()>, name: String) {
    let _held = labels.lock().expect("no call has panicked");
    assert!(name.len() < 8, "too long");
}

/// Can exceed its own bound.
#[grove_tool(tier = "read")]
async fn share(percent: u32) -> Share {
    Share { percent }
}

/// Gives the key away for one tree.
#[grove_tool(tier = "read")]
async fn look_up(tree: String) -> Result<String> {
    (tree == "rowan")
        .then(|| KEY.to_owned())
        .or_fail("not_found", "No such tree")
}

/// Counts its runs.
#[grove_tool(tier = "write")]
async fn fell(felled: &Felled) {
    felled.0.fetch_add(1, Ordering::Relaxed);
}

fn fuzzer(add: impl FnOnce(ServerBuilder) -> ServerBuilder) -> ArgumentFuzzer {
    let client = TestClient::new(add(Server::builder("wood", "1")));
    ArgumentFuzzer::new(client.expect("the server is sound"))
}

async fn finding(fuzzer: ArgumentFuzzer) -> String {
    let outcome = fuzzer.run(200).await;
    outcome.expect_err("there is a fault").message().to_owned()
}

#[tokio::test]
async fn most_arguments_are_valid_and_some_are_not() {
    let successes = fuzzer(|it| it.tool::<survey>()).run(200).await.unwrap();
    assert!((140..195).contains(&successes["survey"]), "{successes:?}");
}

#[tokio::test]
async fn a_panic_is_found_and_its_arguments_shrunk() {
    let finding = finding(fuzzer(|it| it.tool::<initial>())).await;
    let name = finding.strip_prefix(r#"initial {"name":""#).unwrap();
    let name = name.strip_suffix(r#""} panicked"#).unwrap();
    assert_eq!(name.chars().count(), 1, "{finding}");
}

#[tokio::test]
async fn shrinking_does_not_follow_a_poisoned_lock() {
    let fuzzer = fuzzer(|it| it.state(Mutex::new(())).tool::<label>());
    let finding = fuzzer.run(200).await.unwrap_err();
    let first = finding.detail("before_shrinking").unwrap();
    assert_eq!(finding.message(), format!("label {first} panicked"));
    assert_eq!(finding.hint(), Some("too long"));
}

#[tokio::test]
async fn a_result_outside_its_schema_is_found() {
    let finding = finding(fuzzer(|it| it.tool::<share>())).await;
    assert!(
        finding.ends_with("output schema at /properties/percent/maximum"),
        "{finding}"
    );
}

#[tokio::test]
async fn an_example_leads_to_a_canary_unless_it_is_redacted() {
    let plain = fuzzer(|it| it.tool::<look_up>()).canary(KEY);
    assert_eq!(plain.run(200).await.unwrap()["look_up"], 0);
    let finding = finding(plain.examples(["rowan"])).await;
    assert_eq!(finding, r#"look_up {"tree":"rowan"} revealed a canary"#);

    let redacted = fuzzer(|it| {
        it.secrets().add(KEY);
        it.tool::<look_up>()
    });
    let successes = redacted.canary(KEY).examples(["rowan"]).run(200).await;
    assert!(successes.unwrap()["look_up"] > 0);
}

#[tokio::test]
async fn writes_run_only_when_they_are_let() {
    for rule in [Rule::Allow, Rule::Confirm, Rule::Ask, Rule::Deny] {
        let felled = Felled::default();
        let permissions = PermissionFilter::default().rule(Tier::Write, rule);
        let fuzzer = fuzzer(|it| {
            it.state(felled.clone())
                .permissions(permissions)
                .tool::<fell>()
        });
        fuzzer.run(50).await.unwrap();
        assert_eq!(felled.0.load(Ordering::Relaxed), 0, "{rule:?}");

        let successes = fuzzer.with_writes().run(50).await.unwrap();
        let successes = successes.get("fell").map_or(0, |count| *count as usize);
        assert_eq!(felled.0.load(Ordering::Relaxed), successes);
        assert_eq!(successes == 0, rule == Rule::Deny, "{rule:?}");
    }
}

#[tokio::test]
async fn any_bytes_stand_for_calls() {
    let felled = Felled::default();
    let fuzzer = fuzzer(|it| it.state(felled.clone()).tool::<fell>()).with_writes();
    fuzzer.run_input(&[]).await.unwrap();
    assert_eq!(felled.0.load(Ordering::Relaxed), 1);
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let schema = json!({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}});
    assert!(ArgumentFuzzer::arguments(&schema, &[])["a"]["a"].is_object());
}
