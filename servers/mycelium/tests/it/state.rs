//! Context, history, and Bloom's webhook.

use std::time::SystemTime;

use mycelium_sandbox::Client;
use reqwest::Method;
use ring::hmac;
use serde_json::{Value, json};

use crate::site::{Site, WEBHOOK_SECRET, answering, refusal, sign_in_with};

#[tokio::test]
async fn what_is_active_belongs_to_a_grant_and_the_rest_to_the_user() {
    let (_site, client) = Site::start(&[]).await;
    let (first, second) = (
        client.sign_in("robin").await.unwrap(),
        client.sign_in("robin").await.unwrap(),
    );
    first
        .call("mycelium_set_tenant", json!({"tenant": "robin"}))
        .await
        .unwrap();
    first
        .call(
            "mycelium_preferences",
            json!({"preferences": {"defaultRegion": "us"}}),
        )
        .await
        .unwrap();
    let preferences =
        json!({"defaultRegion": "us", "defaultTenant": null, "notifyOnTaskComplete": false});
    assert_eq!(
        second.call("mycelium_context", json!({})).await.unwrap()["session"],
        json!({"activeTenant": null, "activeProject": null, "preferences": preferences, "taskCount": 2})
    );
}

#[tokio::test]
async fn history_keeps_the_last_thousand() {
    let (site, client) = Site::start(&[]).await;
    let robin = client.sign_in("robin").await.unwrap();
    robin.call("meadow_following", json!({})).await.unwrap();
    robin.call("meadow_followers", json!({})).await.unwrap();
    site.execute("UPDATE users SET task_count = 1000").await;
    robin.call("scout_alerts", json!({})).await.unwrap();
    let history = robin.call("mycelium_history", json!({})).await.unwrap();
    let kinds = history["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["type"].clone());
    assert_eq!(
        Value::from_iter(kinds),
        json!(["scout_alerts", "meadow_followers"])
    );
}

/// The status and the body of the answer to an event that was signed `age` seconds ago.
pub(crate) async fn deliver(
    client: &Client,
    secret: &str,
    age: u64,
    event: &Value,
) -> (u16, Value) {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - age;
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let signature = hex::encode(hmac::sign(&key, format!("{time}.{event}").as_bytes()));
    let request = (client
        .request(Method::POST, "/webhooks/bloom")
        .body(event.to_string()))
    .header("x-bloom-timestamp", time)
    .header("x-bloom-signature", format!("sha256={signature}"));
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_finished_task_reaches_its_user_once() {
    let (_site, client) = Site::start(&[("BLOOM_WEBHOOK_SECRET", WEBHOOK_SECRET)]).await;
    let (robin, wren) = (
        client.sign_in("robin").await.unwrap(),
        client.sign_in("wren").await.unwrap(),
    );
    let started = robin
        .call("bloom_session_start", json!({"project": "oak"}))
        .await
        .unwrap();
    let event = |id: &str| json!({"eventId": id, "sessionId": started["id"], "status": "failed", "exitCode": 2});
    assert_eq!(deliver(&client, "wrong", 0, &event("a")).await.0, 401);
    assert_eq!(
        deliver(&client, WEBHOOK_SECRET, 400, &event("a")).await.0,
        401
    );
    let stray = json!({"eventId": "a", "sessionId": "other", "status": "completed"});
    assert_eq!(deliver(&client, WEBHOOK_SECRET, 0, &stray).await.0, 404);
    assert_eq!(
        deliver(&client, WEBHOOK_SECRET, 0, &event("unwanted"))
            .await
            .0,
        200
    );

    let wish = json!({"preferences": {"notifyOnTaskComplete": true}});
    robin.call("mycelium_preferences", wish).await.unwrap();
    for status in ["ok", "duplicate"] {
        assert_eq!(
            deliver(&client, WEBHOOK_SECRET, 0, &event("a")).await,
            (200, json!({"status": status}))
        );
    }
    let call = json!({"name": "mycelium_history", "arguments": {"type": "bloom_task_complete"}});
    for (session, entries, notices) in [(&wren, 0, 0), (&robin, 2, 1), (&robin, 2, 0)] {
        let result = session.send("tools/call", call.clone()).await.unwrap();
        let copy: Value = result["content"][0]["text"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(copy["history"].as_array().unwrap().len(), entries);
        assert_eq!(result.to_string().matches("has failed").count(), notices);
    }
}

#[tokio::test]
async fn a_notice_waits_for_a_result_that_has_room_for_it() {
    const CAP: usize = 512 << 10;
    // A result that is over the cap, and one that a notice would take over it.
    for (bytes, fits) in [(CAP, false), (CAP - 40, true)] {
        let meadow = answering(json!({"followers": ["a".repeat(bytes)]})).await;
        let variables = [
            ("BLOOM_WEBHOOK_SECRET", WEBHOOK_SECRET),
            ("MEADOW_URL", &meadow.uri()),
        ];
        let (_site, client) = Site::start(&variables).await;
        let robin = client.sign_in("robin").await.unwrap();
        let wish = json!({"preferences": {"notifyOnTaskComplete": true}});
        robin.call("mycelium_preferences", wish).await.unwrap();
        let started = robin.call("bloom_session_start", json!({"project": "oak"}));
        let event =
            json!({"eventId": "a", "sessionId": started.await.unwrap()["id"], "status": "failed"});
        assert_eq!(deliver(&client, WEBHOOK_SECRET, 0, &event).await.0, 200);

        match robin.call("meadow_followers", json!({})).await {
            Ok(_) => assert!(fits),
            failed => assert_eq!((fits, &*refusal(failed)), (false, "result_too_large")),
        }
        let next = robin.send("tools/call", json!({"name": "scout_alerts"}));
        assert!(next.await.unwrap().to_string().contains("has failed"));
    }
}

#[tokio::test]
async fn a_narrow_grant_neither_reads_nor_floods_the_history_of_a_wide_one() {
    let (site, client) = Site::start(&[("MYCELIUM_CALLS_PER_MINUTE", "5")]).await;
    let wide = client.sign_in("robin").await.unwrap();
    wide.call("meadow_post", json!({"content": "Private"}))
        .await
        .unwrap();
    let narrow = sign_in_with(&client, "profile").await;
    for (session, sees) in [(&wide, true), (&narrow, false)] {
        let history = session.call("mycelium_history", json!({})).await.unwrap();
        assert_eq!(history.to_string().contains("Private"), sees);
    }
    for _ in 0..20 {
        narrow.call("scout_alerts", json!({})).await.unwrap_err();
    }
    site.execute("UPDATE counters SET expires_at = 1").await;
    assert_eq!(
        wide.call("mycelium_context", json!({})).await.unwrap()["session"]["taskCount"],
        1
    );
}
