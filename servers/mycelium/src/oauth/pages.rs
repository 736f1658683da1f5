//! The two pages that a user sees. They load nothing and run nothing.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use html_escape::encode_safe as escape;
use url::Url;

use super::clients::Description;
use super::failure::{Failure, INVALID_CLIENT};
use super::flow::Flow;
use super::{is_loopback, scopes, with_headers};

/// There is no `form-action`, since Chrome would apply it to every redirect after the form.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn add_headers(request: Request, next: Next) -> Response {
    with_headers(next.run(request).await, &HEADERS)
}

pub(super) fn consent(id: &str, flow: &Flow, client: &Description) -> Html<String> {
    let name = escape(client.client_name.as_deref().unwrap_or("An unnamed client"));
    let origin = match Url::parse(&flow.client_id) {
        Ok(url) => format!("It is described by <b>{}</b>.", escape(url.authority())),
        Err(_) => "It chose that name itself.".to_owned(),
    };
    let destination = escape(&destination(&flow.way_back.uri)).into_owned();
    let asked = scopes::ALL
        .iter()
        .filter(|(scope, _)| scopes::has(&flow.scopes, scope));
    let boxes = String::from_iter(asked.map(|(scope, meaning)| {
        format!(r#"<label><input type="checkbox" name="scope" value="{scope}" checked> {meaning}</label>"#)
    }));
    page(&format!(
        r#"<h1>Let <bdi>{name}</bdi> use Grove as you?</h1>
<p>{origin} Access goes to <b>{destination}</b>. Go on only if you have just asked to connect it.</p>
<form method="post" action="/consent">
<input type="hidden" name="flow" value="{id}">
<fieldset><legend>It may</legend>{boxes}</fieldset>
<button name="decision" value="allow">Allow and sign in</button>
<button name="decision" value="deny">Deny</button>
</form>"#
    ))
}

fn destination(uri: &str) -> String {
    match Url::parse(uri) {
        Ok(url) if url.scheme() == "https" => url.authority().to_owned(),
        Ok(url) if is_loopback(&url) && url.scheme() == "http" => {
            format!("a program on this computer ({})", url.authority())
        }
        Ok(url) => format!("the app that opens {}: links", url.scheme()),
        Err(_) => uri.to_owned(),
    }
}

pub(super) struct ErrorPage(Failure);

impl<E: Into<Failure>> From<E> for ErrorPage {
    fn from(failure: E) -> Self {
        Self(failure.into())
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            INVALID_CLIENT => axum::http::StatusCode::BAD_REQUEST,
            _ => self.0.status(),
        };
        let text = escape(&self.0.description);
        (
            status,
            page(&format!("<h1>You are not signed in</h1>\n<p>{text}.</p>")),
        )
            .into_response()
    }
}

fn page(main: &str) -> Html<String> {
    Html(include_str!("page.html").replacen("<!-- main -->", main, 1))
}
