//! Upstream requests, against a mock on loopback.

use std::time::Duration;

use grove_mcp::{DangerousPermit, Value, json};
use grove_mcp_common::http::{Method, Service};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

async fn answering(response: ResponseTemplate) -> (MockServer, Service) {
    let mock = MockServer::start().await;
    Mock::given(any()).respond_with(response).mount(&mock).await;
    let service = Service::new("Forge", &format!("{}/api/", mock.uri())).unwrap();
    (mock, service)
}

#[tokio::test]
async fn text_stays_inside_its_segment_or_parameter() {
    let (mock, service) = answering(ResponseTemplate::new(204)).await;
    service
        .get(&["keys", "a/../b?c#%2e"])
        .query("q", "x&y=z")
        .send()
        .await
        .unwrap();
    for segment in ["", ".", "..", "two\nlines"] {
        let error = service.get(&["keys", segment]).send().await.unwrap_err();
        assert_eq!(error.code(), "invalid_name");
    }
    let [request] = mock.received_requests().await.unwrap().try_into().unwrap();
    assert_eq!(request.url.path(), "/api/keys/a%2F..%2Fb%3Fc%23%252e");
    assert_eq!(request.url.query(), Some("q=x%26y%3Dz"));
}

#[tokio::test]
async fn each_failure_is_named_and_none_is_retried() {
    let status = ResponseTemplate::new;
    let cases = [
        (
            status(401).set_body_json(json!({"message": "Bad token"})),
            "(HTTP 401): Bad token",
        ),
        (status(404), "has no such thing"),
        (
            status(429).insert_header("retry-after", "7"),
            "Try again in 7 s.",
        ),
        (status(502).set_body_string("<html>"), "may have been made"),
        (status(200).set_body_string("<html>"), "other than the JSON"),
        (
            status(200).set_body_json(json!(["x".repeat(200)])),
            "over 100 bytes",
        ),
        (
            status(302).insert_header("location", "/elsewhere"),
            "redirected",
        ),
    ];
    let permit = DangerousPermit::assume_operator_authority();
    for (response, expected) in cases {
        let (mock, service) = answering(response).await;
        let request = service
            .change(&permit, Method::POST, &["issues"])
            .body_limit(100);
        let error = request.send().await.unwrap().json::<Value>().unwrap_err();
        let said = format!("{error} {}", error.hint().unwrap_or_default());
        assert!(
            said.contains(expected) && !said.contains("<html>"),
            "{said}"
        );
        assert_eq!(mock.received_requests().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn silence_ends_at_the_deadline() {
    let (_mock, service) =
        answering(ResponseTemplate::new(200).set_delay(Duration::from_secs(600))).await;
    let service = service.with_deadline(Duration::from_millis(50));
    assert_eq!(
        service.get(&[]).send().await.unwrap_err().code(),
        "upstream_timed_out"
    );
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_not_followed() {
    let (other, _) = answering(ResponseTemplate::new(200)).await;
    let (_mock, service) =
        answering(ResponseTemplate::new(307).insert_header("location", other.uri())).await;
    assert_eq!(
        service
            .get(&[])
            .bearer("token")
            .send()
            .await
            .unwrap()
            .status(),
        307
    );
    assert!(other.received_requests().await.unwrap().is_empty());
}
