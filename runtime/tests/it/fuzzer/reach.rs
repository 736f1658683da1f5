//! What the fuzzer reaches beyond a tool's own future, and what it leaves out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use grove_mcp::prelude::*;

use super::{fell, finding, fuzzer, survey};

fn first_letter(name: &str) -> String {
    name[..1].to_owned()
}

/// Turns a panic into an error.
#[grove_tool(tier = "read")]
async fn blocking(name: String) -> Result<String> {
    let work = tokio::task::spawn_blocking(move || first_letter(&name));
    work.await.or_fail("failed", "No letter")
}

/// Turns a panic into a success.
#[grove_tool(tier = "read")]
async fn task(name: String) -> String {
    let work = tokio::spawn(async move { first_letter(&name) });
    work.await.unwrap_or_default()
}

/// Never learns of the panic.
#[grove_tool(tier = "read")]
async fn detached(name: String) {
    tokio::task::spawn_blocking(move || first_letter(&name));
}

/// Panics outside the runtime.
#[grove_tool(tier = "read")]
async fn plain_thread(name: String) -> Result<String> {
    let work = thread::spawn(move || first_letter(&name));
    work.join().ok().or_fail("failed", "No letter")
}

/// Has another thread panic while it runs, as another test might, though only on its first call.
#[grove_tool(tier = "read")]
async fn bystander(has_run: &AtomicBool) {
    if !has_run.swap(true, Ordering::Relaxed) {
        let _ = thread::spawn(|| panic!("another test's")).join();
    }
}

#[grove_type]
enum Season {
    Spring,
    Autumn,
}

/// Panics on one value of an enum.
#[grove_prompt]
async fn plan(season: Season) -> String {
    assert!(matches!(season, Season::Spring));
    "Plant.".to_owned()
}

/// Panics on a number past the end.
#[grove_resource(uri = "wood://rings/{index}")]
async fn ring(index: usize) -> String {
    ["first", "second"][index].to_owned()
}

/// Always panics.
#[grove_resource(uri = "wood://map")]
async fn map() -> String {
    first_letter("")
}

/// Is sound, but its completion is not.
#[grove_prompt]
async fn visit(#[arg(complete = trees)] tree: String) -> String {
    tree
}

#[grove_completion]
async fn trees(typed: String) -> Vec<String> {
    vec![first_letter(&typed)]
}

/// Outlasts any call.
#[grove_tool(tier = "read")]
async fn slow(calls: &Arc<AtomicUsize>) {
    calls.fetch_add(1, Ordering::Relaxed);
    tokio::time::sleep(Duration::from_secs(30)).await;
}

/// Is denied.
#[grove_tool(tier = "dangerous")]
async fn burn() {}

/// Is hidden from a caller with no scopes.
#[grove_tool(tier = "read", scopes = ["deeds"])]
async fn deeds() {}

#[tokio::test]
async fn a_panic_in_any_task_or_thread_of_a_tool_is_found() {
    for (name, fuzzer) in [
        (
            "blocking",
            fuzzer(|it| it.tool::<blocking>().tool::<survey>()),
        ),
        ("task", fuzzer(|it| it.tool::<task>().tool::<survey>())),
        (
            "detached",
            fuzzer(|it| it.tool::<detached>().tool::<survey>()),
        ),
        (
            "plain_thread",
            fuzzer(|it| it.tool::<plain_thread>().tool::<survey>()),
        ),
    ] {
        let finding = fuzzer.run(200).await.expect_err(name);
        assert_eq!(
            finding.message(),
            format!(r#"{name} {{"name":""}} panicked"#)
        );
        assert!(finding.hint().unwrap().contains("reach.rs"), "{finding:?}");
    }
}

#[tokio::test]
async fn a_panic_that_only_coincides_with_a_call_is_no_finding() {
    let fuzzer = fuzzer(|it| it.state(AtomicBool::new(false)).tool::<bystander>());
    assert!(fuzzer.run(20).await.unwrap()["bystander"] >= 10);
}

#[tokio::test]
async fn another_test_that_keeps_panicking_is_no_finding() {
    let is_over = Arc::new(AtomicBool::new(false));
    let over = Arc::clone(&is_over);
    let other_test = thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        for _ in (0..10_000).take_while(|_| !over.load(Ordering::Relaxed)) {
            let _ = runtime.block_on(runtime.spawn_blocking(|| panic!("in its task")));
            let _ = thread::spawn(|| panic!("in its thread")).join();
            thread::sleep(Duration::from_millis(2));
        }
    });
    let outcome = fuzzer(|it| it.tool::<survey>()).run(200).await;
    is_over.store(true, Ordering::Relaxed);
    other_test.join().unwrap();
    assert!(outcome.unwrap()["survey"] > 0);
}

#[tokio::test]
async fn a_prompt_a_resource_or_a_completion_that_panics_is_found() {
    let found = finding(fuzzer(|it| it.prompt::<plan>())).await;
    assert_eq!(found, r#"prompt:plan {"season":"Autumn"} panicked"#);
    let found = finding(fuzzer(|it| it.resource::<map>())).await;
    assert_eq!(found, "resource:map {} panicked");
    let found = finding(fuzzer(|it| it.resource::<ring>())).await;
    assert!(found.starts_with(r#"resource:ring {"index":"#), "{found}");
    let found = finding(fuzzer(|it| it.prompt::<visit>())).await;
    assert_eq!(found, "completion:visit:tree {} panicked");
}

#[tokio::test(start_paused = true)]
async fn a_slow_tool_has_a_budget_and_can_be_skipped() {
    let calls = Arc::new(AtomicUsize::new(0));
    let fuzzer = fuzzer(|it| it.state(Arc::clone(&calls)).tool::<slow>().tool::<survey>());
    let successes = fuzzer.run(100).await.unwrap();
    assert!(
        successes["survey"] > 50 && successes["slow"] == 0,
        "{successes:?}"
    );
    let with_default = calls.swap(0, Ordering::Relaxed);
    assert!((5..50).contains(&with_default), "{with_default}");

    let brief = fuzzer.clone().time_budget(Duration::from_secs(1));
    brief.run(100).await.unwrap();
    assert!((1..with_default).contains(&calls.swap(0, Ordering::Relaxed)));

    let successes = fuzzer.clone().skip("slow").run(100).await.unwrap();
    assert_eq!(Vec::from_iter(successes.keys()), ["survey"]);
    assert_eq!(calls.load(Ordering::Relaxed), 0);
    let misspelt = fuzzer.skip("slwo").run(100).await.unwrap_err();
    assert!(misspelt.message().contains("slwo"), "{misspelt:?}");
}

#[tokio::test]
async fn only_tools_that_may_run_are_counted() {
    let server = crate::server().state(super::Felled::default());
    let server = server
        .tool::<survey>()
        .tool::<fell>()
        .tool::<burn>()
        .tool::<deeds>();
    let client = crate::client(server).as_caller(Caller::new("guest"));
    let fuzzer = grove_mcp::ArgumentFuzzer::new(client);
    for (fuzzer, names) in [
        (fuzzer.clone(), &["survey"][..]),
        (fuzzer.with_writes(), &["fell", "survey"]),
    ] {
        let successes = fuzzer.run(50).await.unwrap();
        assert!(successes.values().all(|count| *count > 0), "{successes:?}");
        assert_eq!(Vec::from_iter(successes.keys()), names);
    }
}
