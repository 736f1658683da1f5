//! Answers from GitHub that are too large to write out in a transcript.

mod choices;

use serde_json::{Value, json};
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::sandbox::Sandbox;

/// Calls a tool on a GitHub that gives `response` at `endpoint`, exactly `times` times.
async fn call(tool: [&str; 2], endpoint: &str, response: ResponseTemplate, times: u64) -> Value {
    let github = MockServer::start().await;
    let mock = Mock::given(path(format!("/repos/oak/tree/{endpoint}")));
    mock.respond_with(response)
        .expect(times)
        .mount(&github)
        .await;

    let repo = Sandbox::new();
    repo.sh("git remote set-url origin https://github.com/oak/tree");
    let mut server = repo.server();
    server.env("GITHUB_API_URL", github.uri());
    server.env("GITHUB_ENTERPRISE_TOKEN", "acorn-token");
    let output = server.arg("call").args(tool).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn issue() -> Value {
    json!({
        "number": 3, "title": "The gate creaks", "state": "open",
        "html_url": "", "created_at": "", "updated_at": "",
    })
}

#[tokio::test]
async fn the_longest_description_is_cut_to_fit() {
    let mut issue = issue();
    issue["body"] = json!("é".repeat(65_536));
    let response = ResponseTemplate::new(200).set_body_json(issue);
    let tool = ["grove_gh_issue_view", r#"{"number": 3}"#];
    let result = call(tool, "issues/3", response, 1).await;
    assert_eq!(result["truncated"], true);
    assert!(result["issue"]["body"].as_str().unwrap().len() > 40_000);
}

#[tokio::test]
async fn paging_gives_up_and_says_so() {
    let mut pull_request = issue();
    pull_request["pull_request"] = json!({});
    let endless = ResponseTemplate::new(200)
        .set_body_json([pull_request])
        .insert_header("link", r#"</more>; rel="next""#);
    let result = call(["grove_gh_issue_list", "{}"], "issues", endless, 20).await;
    assert_eq!(result, json!({"issues": [], "truncated": true}));
}
