//! Two processes on one database.

use std::collections::HashSet;
use std::sync::Mutex;

use futures::future::join_all;
use mycelium_sandbox::{Client, Session};
use serde_json::{Value, json};

use crate::site::{Site, at, consent, eventually, is_signed_in, refusal};

/// Both start at once on an empty database. The user signs in across them.
async fn two_replicas(variables: &[(&str, &str)]) -> (Site, [Session; 2]) {
    let mut site = Site::prepare().await;
    variables
        .iter()
        .for_each(|(name, value)| site.set(name, value));
    let indexes = [site.spawn(), site.spawn()];
    let origins = [
        site.address(indexes[0]).await,
        site.address(indexes[1]).await,
    ];

    let first = Client::register(&origins[0]).await.unwrap();
    let second = Client {
        origin: origins[1].clone(),
        id: first.id.clone(),
    };
    let code = second
        .finish(&consent(&first, &[]).await, "robin")
        .await
        .unwrap();
    let robin = first.exchange(&code).await.unwrap();
    (site, origins.map(|origin| at(&origin, &robin)))
}

#[tokio::test]
async fn refreshes_at_once_all_get_the_same_successor() {
    let (_site, sessions) = two_replicas(&[]).await;
    let refreshes = join_all((0..20).map(|number| sessions[number % 2].refreshed())).await;
    let successors = Vec::from_iter(refreshes.into_iter().map(Result::unwrap));
    assert_eq!(
        HashSet::<_>::from_iter(successors.iter().map(|it| (&it.access, &it.refresh))).len(),
        1
    );
    assert!(is_signed_in(&successors[0].refreshed().await.unwrap()).await);
}

#[tokio::test]
async fn calls_at_once_use_heartwoods_refresh_token_once() {
    let (site, sessions) = two_replicas(&[]).await;
    site.execute("UPDATE grants SET renew_at = 1").await;
    let calls = (0..20).map(|number| sessions[number % 2].call("scout_alerts", json!({})));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(site.grove.world().access_tokens.len(), 2);
}

#[tokio::test]
async fn a_write_on_one_voids_the_cache_of_the_other() {
    let (site, [first, second]) = two_replicas(&[]).await;
    // The cache is emptied now and then, so one pair of reads may both miss.
    eventually("a read comes from the cache", async || {
        first.call("scout_alerts", json!({})).await.unwrap();
        let before = site.grove.world().requests;
        first.call("scout_alerts", json!({})).await.unwrap();
        (site.grove.world().requests == before).then_some(())
    })
    .await;
    second
        .call("scout_track", json!({"url": "https://shop.example/spade"}))
        .await
        .unwrap();
    assert_ne!(
        first.call("scout_alerts", json!({})).await.unwrap()["alerts"],
        json!([])
    );
}

#[tokio::test]
async fn a_users_limit_holds_across_both_and_says_when_to_retry() {
    let (site, sessions) = two_replicas(&[("MYCELIUM_CALLS_PER_MINUTE", "5")]).await;
    let calls = (0..20).map(|number| sessions[number % 2].call("mycelium_context", json!({})));
    assert_eq!(join_all(calls).await.iter().flatten().count(), 5);
    let refused = sessions[0]
        .send("tools/call", json!({"name": "scout_alerts"}))
        .await
        .unwrap();
    assert!(refused.to_string().contains("retry_after"), "{refused}");

    let (again, wren) = (
        sessions[1].client.sign_in("robin").await,
        sessions[1].client.sign_in("wren").await,
    );
    assert_eq!(
        refusal(again.unwrap().call("scout_alerts", json!({})).await),
        "rate_limited"
    );
    wren.unwrap().call("scout_alerts", json!({})).await.unwrap();
    site.execute("UPDATE counters SET expires_at = 1").await;
    sessions[0].call("scout_alerts", json!({})).await.unwrap();
}

#[tokio::test]
async fn with_rings_down_and_one_killed_under_load_no_acknowledged_write_is_lost() {
    let (mut site, sessions) = two_replicas(&[]).await;
    site.grove.world().down.insert("rings");
    let acknowledged = Mutex::new(Vec::new());
    let write = async |worker: usize| {
        for number in 0..12 {
            let content = format!("note {worker}.{number}");
            let outcome = sessions[worker % 2]
                .call("meadow_post", json!({"content": content}))
                .await;
            acknowledged
                .lock()
                .unwrap()
                .extend(outcome.map(|_| content));
        }
    };
    let kill = async {
        while acknowledged.lock().unwrap().len() < 24 {
            tokio::task::yield_now().await;
        }
        site.kill(0);
    };
    tokio::join!(join_all((0..8).map(write)), kill);
    let acknowledged = acknowledged.into_inner().unwrap();
    assert!(
        (48..96).contains(&acknowledged.len()),
        "{}",
        acknowledged.len()
    );

    let history = sessions[1]
        .call("mycelium_history", json!({"limit": 100}))
        .await
        .unwrap();
    let has = |list: &[Value], is_match: &dyn Fn(&Value, &String) -> bool| {
        acknowledged
            .iter()
            .all(|note| list.iter().any(|it| is_match(it, note)))
    };
    let is_entry =
        |it: &Value, note: &String| it["params"]["content"] == *note && it["result"] == "success";
    assert!(has(history["history"].as_array().unwrap(), &is_entry));

    site.grove.world().down.clear();
    let is_event = |it: &Value, note: &String| {
        it["payload"]["arguments"]["content"] == *note && it["payload"]["outcome"] == "ok"
    };
    eventually("every event arrives", async || {
        has(&site.grove.world().events, &is_event).then_some(())
    })
    .await;
}
