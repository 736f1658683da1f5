//! `Host` and `Origin`. The names here are only ever the text of a header.

use axum::Router;
use axum::routing::get;
use grove_mcp::Http;

use super::site::{Site, with_tokens};
use super::wire::{Headers, call, initialize, text};

async fn assert_let_in(site: &Site, headers: Headers<'_>) {
    for (response, status) in site.knock(headers).await {
        assert_eq!(response.status, status, "{headers:?}");
    }
}

async fn assert_kept_out(site: &Site, headers: Headers<'_>, cause: &str) {
    for (response, _) in site.knock(headers).await {
        response.assert_refused(403, cause).await;
    }
}

#[tokio::test]
async fn a_foreign_host_is_refused_on_every_transport() {
    let site = Site::start(|http| http).await;
    for host in [
        "other.test",
        "localhost.other.test",
        "other.test@localhost",
        "192.0.2.1",
        "",
    ] {
        assert_kept_out(&site, &[("host", host)], "Host").await;
    }
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:1", "[::1]:1"] {
        assert_let_in(&site, &[("host", host)]).await;
    }
}

#[tokio::test]
async fn a_foreign_origin_is_refused_on_every_transport() {
    let site = Site::start(|http| http).await;
    let port = site.address.port();
    for origin in [
        &format!("http://other.test:{port}"),
        "http://127.0.0.1:1",
        "null",
        "",
        "é",
    ] {
        assert_kept_out(&site, &[("origin", origin)], "Origin").await;
    }
    assert_let_in(&site, &[("origin", &format!("http://localhost:{port}"))]).await;
}

#[tokio::test]
async fn allowed_names_match_as_a_browser_writes_them() {
    let site = Site::start(|http| {
        let http = http
            .allow_unauthenticated()
            .allow_host("MCP.test:8080")
            .unwrap();
        http.allow_origin("https://App.test:443/").unwrap()
    })
    .await;
    let page = [("host", "mcp.test"), ("origin", "https://app.test")];
    assert_let_in(&site, &page).await;
    assert_kept_out(&site, &[("origin", "http://app.test")], "Origin").await;

    let preflight = site.fetch("OPTIONS /mcp", &page, "").await;
    assert_eq!(preflight.status, 204);
    assert_eq!(
        preflight.header("access-control-allow-origin"),
        "https://app.test"
    );
    let reply = site.post(&page, call("whoami")).await.json().await;
    assert_eq!(
        text(&reply),
        "anonymous",
        "a proxy's clients are not the local user"
    );
}

#[test]
fn a_name_that_could_never_match_is_an_error() {
    let http = || Http::new(crate::server().audit(crate::NoAudit).build().unwrap());
    for origin in [
        "*",
        "null",
        "app.test",
        "https://*.app.test",
        "https://app.test/page",
        "",
    ] {
        assert_eq!(
            http().allow_origin(origin).expect_err(origin).code(),
            "invalid_origin"
        );
    }
    for host in ["*", "https://mcp.test", "a.test,b.test", ""] {
        assert_eq!(
            http().allow_host(host).expect_err(host).code(),
            "invalid_host"
        );
    }
    assert!(http().allow_origin("chrome-extension://abcdef").is_ok());
}

#[tokio::test]
async fn only_open_routes_answer_to_any_host() {
    let route = |path| Router::new().route(path, get("ok"));
    let site = Site::start(|http| {
        with_tokens(http)
            .authorization_server("https://id.test")
            .routes(route("/own"))
            .open_routes(route("/probe"))
    })
    .await;
    for (path, status) in [
        ("/own", 403),
        ("/.well-known/oauth-protected-resource", 403),
        ("/probe", 200),
    ] {
        let target = format!("GET {path}");
        assert_eq!(site.fetch(&target, &[], "").await.status, 200, "{path}");
        let foreign = site.fetch(&target, &[("host", "other.test")], "").await;
        assert_eq!(foreign.status, status, "{path}");
    }
}

#[tokio::test]
async fn a_body_that_a_form_could_send_is_refused() {
    let site = Site::start(|http| http).await;
    let response = site
        .post(&[("content-type", "text/plain")], initialize())
        .await;
    response.assert_refused(415, "application/json").await;
}

#[tokio::test]
async fn a_mounted_router_keeps_its_guards_and_takes_nobody_for_local() {
    let site = Site::served_by(async |http, listener, _| {
        let router = Router::new()
            .route("/", get("home"))
            .merge(http.into_router());
        Ok(axum::serve(listener, router).await?)
    })
    .await;
    assert_let_in(&site, &[]).await;
    assert_kept_out(&site, &[("host", "other.test")], "Host").await;
    assert_eq!(
        text(&site.post(&[], call("whoami")).await.json().await),
        "anonymous"
    );
}

#[tokio::test]
async fn a_proxy_is_refused_unless_the_operator_expects_other_callers() {
    let private = Site::start(|http| http).await;
    let open = Site::start(Http::allow_unauthenticated).await;
    for name in ["forwarded", "x-forwarded-for", "x-real-ip"] {
        assert_kept_out(&private, &[(name, "192.0.2.1")], "no proxy").await;
        assert_let_in(&open, &[(name, "192.0.2.1")]).await;
    }
}

#[tokio::test]
async fn a_server_that_expects_other_callers_does_not_start_without_a_token() {
    let set_ups: [fn(Http) -> Http; _] = [
        |http| http.public_url("https://mcp.test").unwrap(),
        |http| http.public_url("http://localhost:9000").unwrap(),
        |http| http.allow_host("mcp.test").unwrap(),
        |http| http.allow_origin("https://app.test").unwrap(),
        |http| http.authorization_server("https://login.test"),
    ];
    for set_up in set_ups {
        let http = Http::new(crate::server().audit(crate::NoAudit).build().unwrap());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let served = set_up(http).serve_until(listener, async {}).await;
        assert_eq!(served.unwrap_err().code(), "unauthenticated");
    }
}
