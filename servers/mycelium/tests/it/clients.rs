//! Registration, and client-id metadata documents.

use mycelium_sandbox::{Client, REDIRECT_URI, VERIFIER};
use reqwest::Method;
use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::site::{Site, consent, is_signed_in, refusal};

async fn register(at: &Client, mut metadata: Value) -> (Client, Value) {
    metadata
        .as_object_mut()
        .unwrap()
        .entry("redirect_uris")
        .or_insert(json!([REDIRECT_URI]));
    let request = at.request(Method::POST, "/register").json(&metadata);
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    (
        named(at, reply["client_id"].as_str().unwrap_or_default()),
        reply,
    )
}

fn named(at: &Client, id: &str) -> Client {
    Client {
        origin: at.origin.clone(),
        id: id.to_owned(),
    }
}

#[tokio::test]
async fn a_client_and_its_users_state_survive_a_restart() {
    let (mut site, client) = Site::start(&[]).await;
    let robin = client.sign_in("robin").await.unwrap();
    robin
        .call("mycelium_set_project", json!({"project": "oak"}))
        .await
        .unwrap();
    site.kill(0);
    let robin = crate::site::at(&site.add_replica().await, &robin);

    robin.client.sign_in("wren").await.unwrap();
    let context = robin.call("mycelium_context", json!({})).await.unwrap();
    assert_eq!(context["session"]["activeProject"], "oak");
}

#[tokio::test]
async fn an_extra_grant_type_is_dropped_and_what_is_unsafe_is_refused() {
    let (_site, client) = Site::start(&[]).await;
    let types = json!([
        "authorization_code",
        "urn:ietf:params:oauth:grant-type:device_code"
    ]);
    let (_, reply) = register(&client, json!({"grant_types": types})).await;
    assert_eq!(
        reply["grant_types"],
        json!(["authorization_code", "refresh_token"])
    );
    for (metadata, error) in [
        (
            json!({"redirect_uris": ["http://a.example/"]}),
            "invalid_redirect_uri",
        ),
        (json!({"redirect_uris": []}), "invalid_redirect_uri"),
        (
            json!({"grant_types": ["client_credentials"]}),
            "invalid_client_metadata",
        ),
        (
            json!({"token_endpoint_auth_method": "private_key_jwt"}),
            "invalid_client_metadata",
        ),
    ] {
        assert_eq!(register(&client, metadata).await.1["error"], error);
    }
}

#[tokio::test]
async fn a_client_with_a_secret_has_to_show_it() {
    let (_site, first) = Site::start(&[]).await;
    let (client, reply) = register(&first, json!({})).await;
    let secret = reply["client_secret"].as_str().unwrap();
    let code = client
        .finish(&consent(&client, &[]).await, "robin")
        .await
        .unwrap();
    assert_eq!(refusal(client.exchange(&code).await), "invalid_client");
    assert_eq!(
        named(&client, "stranger")
            .post_form("/revoke", &[])
            .await
            .unwrap()
            .status(),
        401
    );

    let form = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("code_verifier", VERIFIER),
    ];
    let session = client
        .token(&[&form[..], &[("client_secret", secret)]].concat())
        .await
        .unwrap();
    let refresh = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &session.refresh),
    ];
    let basic = client
        .request(Method::POST, "/token")
        .basic_auth(&client.id, Some(secret));
    assert_eq!(basic.form(&refresh).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_clients_name_stays_text_on_a_page_that_cannot_be_framed() {
    let (_site, first) = Site::start(&[]).await;
    let (client, _) = register(
        &first,
        json!({"client_name": "<script>\"", "scope": "profile"}),
    )
    .await;
    let page = client.authorize(&[]).await.unwrap();
    let header = |name| page.headers()[name].to_str().unwrap();
    assert!(header("content-security-policy").contains("frame-ancestors 'none'"));
    assert!(
        header("set-cookie").starts_with("__Host-") && header("set-cookie").contains("HttpOnly")
    );
    let html = page.text().await.unwrap();
    assert!(
        html.contains("&lt;script&gt;&quot;") && !html.contains("amber:read"),
        "{html}"
    );
}

#[tokio::test]
async fn registration_is_limited() {
    let (_site, client) = Site::start(&[("MYCELIUM_SIGN_INS_PER_MINUTE", "1")]).await;
    let request = client
        .request(Method::POST, "/register")
        .json(&json!({"redirect_uris": [REDIRECT_URI]}));
    let refused = request.send().await.unwrap();
    assert!(refused.status() == 429 && refused.headers().contains_key("retry-after"));
}

#[tokio::test]
async fn a_valid_document_is_a_client_and_is_fetched_once() {
    let (_site, first) = Site::start(&[("MYCELIUM_TRUSTED_CLIENT_HOSTS", "127.0.0.1")]).await;
    let host = MockServer::start().await;
    let url = |route: &str| host.uri() + route;
    let document = |route: &str, name: &str| {
        let body =
            json!({"client_id": url(route), "client_name": name, "redirect_uris": [REDIRECT_URI]});
        ResponseTemplate::new(200).set_body_json(body)
    };
    for (route, response, requests) in [
        ("/good", document("/good", "Oak"), 1),
        ("/other", document("/good", "Oak"), 2),
        ("/large", document("/large", &"a".repeat(6000)), 2),
        (
            "/moved",
            ResponseTemplate::new(302).insert_header("location", "/good"),
            2,
        ),
    ] {
        Mock::given(path(route))
            .respond_with(response)
            .expect(requests)
            .mount(&host)
            .await;
        let client = named(&first, &url(route));
        for _ in 0..2 {
            match route {
                "/good" => assert!(is_signed_in(&client.sign_in("robin").await.unwrap()).await),
                _ => assert_eq!(
                    client.authorize(&[]).await.unwrap().status(),
                    400,
                    "{route}"
                ),
            }
        }
    }
}

#[tokio::test]
async fn a_document_on_loopback_is_not_fetched_unless_its_host_is_trusted() {
    let (_site, first) = Site::start(&[]).await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    for host in ["https://127.0.0.1", "https://localhost", "http://127.0.0.1"] {
        let client = named(&first, &format!("{host}:{port}/client"));
        assert_eq!(client.authorize(&[]).await.unwrap().status(), 400);
    }
    assert!(listener.accept().is_err());
}
