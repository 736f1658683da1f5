//! Variables that change what mycelium sends or accepts.

use reqwest::Method;
use serde_json::{Value, json};
use wiremock::{MockServer, Request};

use crate::site::{Site, answering, eventually, refusal};

async fn first_request(mock: &MockServer) -> Request {
    eventually("a request arrives", async || {
        mock.received_requests().await?.into_iter().next()
    })
    .await
}

#[tokio::test]
async fn tenants_come_from_the_claim_that_is_named() {
    let userinfo = answering(json!({"sub": "robin", "tenants": ["elm"], "blog": "Robin"})).await;
    let (_site, client) = Site::start(&[
        ("HEARTWOOD_USERINFO_URL", &userinfo.uri()),
        ("HEARTWOOD_TENANTS_CLAIM", "blog"),
    ])
    .await;
    let robin = client.sign_in("robin").await.unwrap();
    let posts = async |tenant| {
        robin
            .call("lattice_posts_list", json!({"tenant": tenant}))
            .await
    };
    posts("robin").await.unwrap();
    assert_eq!(refusal(posts("elm").await), "tenant_forbidden");
}

#[tokio::test]
async fn heartwood_can_be_sent_json() {
    let token = answering(json!({})).await;
    let variables = [
        ("HEARTWOOD_TOKEN_URL", &*token.uri()),
        ("HEARTWOOD_TOKEN_JSON", "true"),
    ];
    let (_site, client) = Site::start(&variables).await;
    client.sign_in("robin").await.unwrap_err();
    let body: Value = first_request(&token).await.body_json().unwrap();
    assert_eq!(body["grant_type"], "authorization_code");
}

#[tokio::test]
async fn a_meadow_with_visibility_is_told_who_may_see_a_note() {
    let meadow = answering(json!({"post": {}})).await;
    let variables = [
        ("MEADOW_URL", &*meadow.uri()),
        ("MEADOW_HAS_VISIBILITY", "true"),
    ];
    let (_site, client) = Site::start(&variables).await;
    let robin = client.sign_in("robin").await.unwrap();
    let note = json!({"content": "Hush", "visibility": "private"});
    robin.call("meadow_post", note).await.unwrap();
    let body: Value = first_request(&meadow).await.body_json().unwrap();
    assert_eq!(body, json!({"body": "Hush", "visibility": "private"}));
}

#[tokio::test]
async fn events_carry_the_token_for_rings() {
    let rings = answering(json!({})).await;
    let variables = [("RINGS_URL", &*rings.uri()), ("RINGS_TOKEN", "open-sesame")];
    let (_site, client) = Site::start(&variables).await;
    let robin = client.sign_in("robin").await.unwrap();
    robin.call("mycelium_context", json!({})).await.unwrap();
    assert_eq!(
        first_request(&rings).await.headers["authorization"],
        "Bearer open-sesame"
    );
}

#[tokio::test]
async fn only_the_listed_pages_may_call() {
    let origins = "https://a.example, https://b.example";
    let (_site, client) = Site::start(&[("MYCELIUM_ALLOWED_ORIGINS", origins)]).await;
    for (origin, status) in [("https://b.example", 401), ("https://c.example", 403)] {
        let request = client
            .request(Method::POST, "/mcp")
            .header("origin", origin);
        assert_eq!(request.send().await.unwrap().status(), status, "{origin}");
    }
}

#[tokio::test]
async fn with_a_heartwood_of_its_own_a_service_with_no_url_is_off() {
    let unset = [
        "LATTICE_URL",
        "BLOOM_URL",
        "AMBER_URL",
        "MEADOW_URL",
        "SCOUT_URL",
    ];
    let (site, client) = Site::start(&unset.map(|name| (name, ""))).await;
    let robin = client.sign_in("robin").await.unwrap();
    // First, so that nothing is called if a default is in use.
    for name in unset {
        assert!(
            site.log(0)
                .contains(&format!("are off, since {name} is not set")),
            "{name}"
        );
    }
    assert_eq!(services_listed(&robin).await, ["rings", "mycelium"]);
    let context = robin.call("mycelium_context", json!({})).await.unwrap();
    let suggested = context["suggestions"].to_string();
    assert!(
        suggested.starts_with('[')
            && !suggested.contains("lattice_")
            && !suggested.contains("meadow_"),
        "{context}"
    );
    robin
        .call("rings_dashboard", json!({"tenant": "robin"}))
        .await
        .unwrap();
}

#[tokio::test]
async fn only_the_service_that_is_off_is_left_out_and_rings_says_what_to_set() {
    let (_site, client) = Site::start(&[("AMBER_URL", ""), ("RINGS_URL", "")]).await;
    let robin = client.sign_in("robin").await.unwrap();
    let listed = ["lattice", "bloom", "rings", "meadow", "scout", "mycelium"];
    assert_eq!(services_listed(&robin).await, listed);
    let dashboard = robin.call("rings_dashboard", json!({"tenant": "robin"}));
    assert_eq!(refusal(dashboard.await), "not_configured");
}

async fn services_listed(session: &mycelium_sandbox::Session) -> Vec<String> {
    let reply = session.send("tools/list", json!({})).await.unwrap();
    let names = reply["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap());
    let mut services = Vec::from_iter(names.map(|it| it.split('_').next().unwrap().to_owned()));
    services.dedup();
    services
}

#[tokio::test]
async fn an_unsafe_set_up_exits_with_2_and_says_what_to_change() {
    let (site, _) = Site::start(&[]).await;
    // A set-up that gets past its settings then stops here, with another message.
    site.execute("INSERT INTO schema_versions VALUES (99)")
        .await;
    let stops = |variables: &[(&str, &str)], cause: &str| {
        let output = site
            .command()
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && text.contains(cause),
            "{variables:?}: {text}"
        );
    };
    let heartwood =
        ["", "_AUTHORIZE", "_TOKEN", "_USERINFO", "_REVOKE"].map(|it| format!("HEARTWOOD{it}"));
    let services = ["LATTICE", "BLOOM", "AMBER", "MEADOW", "SCOUT", "RINGS"].map(String::from);
    for name in heartwood
        .iter()
        .chain(&services)
        .map(|it| format!("{it}_URL"))
    {
        let plain = (&*name, "HTTP://localhost.example");
        stops(&[plain], &format!("{name} has to be https"));
        stops(
            &[plain, ("MYCELIUM_PLAIN_HTTP_HOSTS", "a, Localhost.example")],
            "has version 99",
        );
    }
    for name in [
        "BLOOM_WEBHOOK_SECRET",
        "COOKIE_ENCRYPTION_KEY",
        "COOKIE_ENCRYPTION_OLD_KEYS",
    ] {
        stops(&[(name, &"a".repeat(31))], "32 characters or more");
    }
}
