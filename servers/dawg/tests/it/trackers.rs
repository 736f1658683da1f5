//! Credentials and attachments, against mocks of Jira and Linear. The transcripts have the rest.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use wiremock::matchers::{body_partial_json, header, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::sandbox::Sandbox;

const CREDENTIALS: &str = ".dawg/integrations.json";

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

#[tokio::test]
async fn add_stores_only_credentials_that_work_and_only_for_their_owner() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start().await);
    let jira =
        Mock::given(path("/jira/rest/api/2/myself")).and(header("authorization", "Bearer sesame"));
    jira.respond_with(ok(json!({"displayName": "Ada"})))
        .mount(&mock)
        .await;
    let linear = Mock::given(path("/graphql")).and(header("authorization", "acorn"));
    linear
        .respond_with(ok(json!({"data": {"viewer": {"name": "Ada"}}})))
        .mount(&mock)
        .await;

    let answers = |token| format!("{}/jira/\n\n{token}\nOAK\n", mock.uri());
    assert!(!sandbox.type_in(&["add", "jira"], &answers("wrong")).0);
    assert!(!sandbox.root.join(CREDENTIALS).exists());
    assert!(sandbox.type_in(&["add", "jira"], &answers("sesame")).0);
    let (_, text) = sandbox.type_in(&["add", "--api-url", &mock.uri()], "Linear\nacorn\n");
    assert!(text.contains("Connected as Ada"), "{text}");

    let stored: Value = sandbox.read(CREDENTIALS).parse().unwrap();
    assert_eq!(
        json!([
            stored["jira"]["defaultProjectKey"],
            stored["linear"]["apiKey"]
        ]),
        json!(["OAK", "acorn"])
    );
    let mode = sandbox
        .root
        .join(CREDENTIALS)
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    assert_eq!(
        sandbox.sh("git status --porcelain -uall"),
        "?? .dawg/.gitignore"
    );
}

#[tokio::test]
async fn an_expired_oauth_token_is_renewed_once_and_kept() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start().await);
    let grant =
        json!({"access_token": "access-2", "refresh_token": "refresh-2", "expires_in": 3600});
    let renewal =
        Mock::given(path("/token")).and(body_partial_json(json!({"refresh_token": "refresh-1"})));
    renewal.respond_with(ok(grant)).expect(1).mount(&mock).await;
    let search = Mock::given(path("/ex/jira/7/rest/api/3/search/jql"))
        .and(header("authorization", "Bearer access-2"));
    search
        .respond_with(ok(json!({"issues": []})))
        .mount(&mock)
        .await;
    let oauth = json!({
        "clientId": "id", "clientSecret": "sesame", "accessToken": "access-1", "refreshToken": "refresh-1",
        "expiresAt": 1, "cloudId": "7", "siteUrl": "https://a.example",
        "gatewayUrl": mock.uri(), "tokenUrl": mock.uri() + "/token",
    });
    let jira = json!({"authMethod": "oauth", "oauth": oauth, "refreshIntervalMinutes": 9});
    sandbox.write(CREDENTIALS, json!({"jira": jira}).to_string());

    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| sandbox.agent().ok("list_jira_issues", json!({})));
        }
    });
    let stored = sandbox.read(CREDENTIALS);
    assert!(stored.contains("refresh-2") && stored.contains("refreshIntervalMinutes"));
}

#[tokio::test]
async fn attachments_stay_in_their_folder_and_one_failure_stops_no_other() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start().await);
    let file = |id: &str, name: &str, size: u64| json!({"id": id, "filename": name, "size": size});
    let files = [
        file("1", "../../../a.txt", 1),
        file("gone", "b.txt", 1),
        file("1", "huge.bin", 1 << 40),
        file("2", "a.txt", 1),
    ];
    for (route, body) in [
        (
            "issue/OAK-1",
            json!({"key": "OAK-1", "fields": {"attachment": files}}),
        ),
        ("issue/OAK-1/comment", json!({})),
        ("attachment/content/1", json!(1)),
        ("attachment/content/2", json!(2)),
    ] {
        Mock::given(path(format!("/rest/api/3/{route}")))
            .respond_with(ok(body))
            .mount(&mock)
            .await;
    }
    let token = json!({"baseUrl": mock.uri(), "email": "ada@example.com", "token": "sesame"});
    sandbox.write(
        CREDENTIALS,
        json!({"jira": {"apiToken": token}}).to_string(),
    );

    for answer in ["create", "save"] {
        assert!(sandbox.type_in(&["task", "jira", "OAK-1"], answer).0);
        assert_eq!(
            sandbox.sh("cd .dawg/issues/jira/OAK-1/attachments && grep . *"),
            "a.txt:1\na_1.txt:2"
        );
    }
    assert!(
        sandbox
            .read(".dawg/worktrees/OAK-1/TASK.md")
            .contains("attachments/a_1.txt")
    );
}

#[tokio::test]
async fn a_login_page_is_reported_and_is_not_saved_as_the_attachment() {
    let (sandbox, mock) = (Sandbox::new(), MockServer::start().await);
    let files = json!([
        {"id": "1", "filename": "plan.pdf", "size": 4000},
        {"id": "2", "filename": "unsized.png", "mimeType": "image/png"},
        {"id": "3", "filename": "page.html", "mimeType": "text/html", "size": 15},
    ]);
    let login = ResponseTemplate::new(200).set_body_raw("<h1>Log in</h1>", "text/html");
    let issue = json!({"key": "OAK-1", "fields": {"attachment": files}});
    for (route, response) in [
        ("issue/OAK-1", ok(issue)),
        ("issue/OAK-1/comment", ok(json!({}))),
        ("attachment/content/1", login.clone()),
        ("attachment/content/2", login.clone()),
        ("attachment/content/3", login),
    ] {
        let route = Mock::given(path(format!("/rest/api/3/{route}")));
        route.respond_with(response).mount(&mock).await;
    }
    let token = json!({"baseUrl": mock.uri(), "email": "ada@example.com", "token": "sesame"});
    sandbox.write(
        CREDENTIALS,
        json!({"jira": {"apiToken": token}}).to_string(),
    );

    let mut agent = sandbox.agent();
    agent.ok("create_from_jira", json!({"issueKey": "OAK-1"}));
    agent.settled("OAK-1");
    assert_eq!(
        sandbox.sh("ls .dawg/issues/jira/OAK-1/attachments"),
        "page.html"
    );
    let context = agent.ok("get_task_context", json!({"worktreeId": "OAK-1"}));
    let problem = context["task"]["attachments"][0]["problem"]
        .as_str()
        .unwrap();
    assert!(
        problem.contains("states 4000 bytes, and sent 15"),
        "{problem}"
    );
    assert!(
        sandbox
            .read(".dawg/worktrees/OAK-1/TASK.md")
            .contains(problem)
    );
    assert!(sandbox.events().contains(&"attachments_missing".into()));
}

#[test]
fn a_credential_reaches_no_result_even_through_a_hook() {
    let sandbox = Sandbox::new();
    sandbox.write(
        CREDENTIALS,
        json!({"linear": {"apiKey": "open-sesame"}}).to_string(),
    );
    let step = json!({"id": "a", "name": "A", "command": "cat ../../integrations.json"});
    sandbox.write(".dawg/hooks.json", json!({"steps": [step]}).to_string());
    let mut agent = sandbox.agent();
    agent.worktree("oak");
    let run = agent
        .ok("run_hooks", json!({"worktreeId": "oak"}))
        .to_string();
    assert!(
        run.contains("[redacted]") && !run.contains("sesame"),
        "{run}"
    );
}

#[tokio::test]
async fn add_github_checks_the_token_and_stores_nothing() {
    let mock = MockServer::start().await;
    let pulls =
        Mock::given(path("/repos/ada/oak/pulls")).and(header("authorization", "Bearer sesame"));
    pulls.respond_with(ok(json!([]))).mount(&mock).await;
    for (token, works) in [("sesame", true), ("wrong", false)] {
        let mut sandbox = Sandbox::new();
        sandbox.sh("git remote set-url origin https://github.com/ada/oak.git");
        sandbox.env = vec![
            ("GITHUB_API_URL", mock.uri()),
            ("GH_ENTERPRISE_TOKEN", token.into()),
        ];
        let (succeeded, text) = sandbox.type_in(&["add", "github"], "");
        assert_eq!(succeeded, works, "{text}");
        assert!(!sandbox.root.join(CREDENTIALS).exists());
    }
}
