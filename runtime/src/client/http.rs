//! A server over Streamable HTTP.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::events::Events;
use super::router::Router;
use super::{disconnected, headers, invalid_reply, too_large};
use crate::protocol::{MAX_MESSAGE_BYTES, Revision};
use crate::{Error, Result, ResultExt, lock};

const SESSION_ID: &str = "mcp-session-id";
const EVENTS: &str = "text/event-stream";
/// How long the server has to take a message that needs no reply.
const TELL_DEADLINE: Duration = Duration::from_secs(10);
const FAREWELL_DEADLINE: Duration = Duration::from_secs(2);

pub(super) struct Http {
    client: reqwest::Client,
    url: Url,
    session: OnceLock<HeaderValue>,
    router: Arc<Router>,
}

impl Http {
    #[expect(deprecated, reason = "the other provider takes minutes to build")]
    pub(super) fn new(
        url: &str,
        headers: &[(String, String)],
        router: &Arc<Router>,
    ) -> Result<Arc<Self>> {
        let url = Url::parse(url).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.or_fail(
            "invalid_url",
            "The server's address is not an http or https URL",
        )?;
        // This fails only if a provider is installed already.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("grove-mcp/", env!("CARGO_PKG_VERSION")))
            .default_headers(header_map(headers)?)
            // A redirect would repeat the call, and could carry its headers to another host.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never());
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        if url.scheme() == "http" {
            // Reading the system's certificates is slow, and fails where there are none.
            client = client.tls_certs_only([]);
        }
        let http = Arc::new(Self {
            client: client
                .build()
                .or_fail("cannot_start", "Cannot set up an HTTP client")?,
            url,
            session: OnceLock::new(),
            router: Arc::clone(router),
        });
        router.tasks.spawn(Arc::clone(&http).end_session());
        Ok(http)
    }

    /// Sends a request and delivers all that comes back. Returns why no more will.
    pub(super) async fn request(
        self: &Arc<Self>,
        revision: Revision,
        id: u64,
        request: &Value,
    ) -> Error {
        let exchange = async {
            let response = self.send(self.post(revision, request)).await?;
            if let Some(session) = response.headers().get(SESSION_ID)
                && request["method"] == "initialize"
            {
                self.session.get_or_init(|| session.clone());
            }
            self.receive(response, revision, Some(id)).await
        };
        let ended = exchange.await.err();
        ended.unwrap_or_else(|| disconnected("the response ended before the reply"))
    }

    pub(super) async fn tell(&self, revision: Revision, message: &Value) -> Result<()> {
        let request = self.post(revision, message).timeout(TELL_DEADLINE);
        check(self.send(request).await?.status())
    }

    pub(super) fn tell_later(self: &Arc<Self>, revision: Revision, message: Value) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let http = Arc::clone(self);
            runtime.spawn(async move { http.tell(revision, &message).await });
        }
    }

    /// Reads an older server's stream of what answers no request.
    pub(super) async fn listen(self: &Arc<Self>, revision: Revision) -> Result<()> {
        let request = self.start(Method::GET, revision).header(ACCEPT, EVENTS);
        let response = request.send().await.map_err(broken)?;
        if !response.status().is_server_error() && !has_events(&response) {
            if self.router.listening.is_cancelled() {
                self.check_session(&response)?;
            }
            return Err(Error::new("remote_error", "The server offers no stream"));
        }
        check(response.status())?;
        self.router.note_listening();
        self.receive(response, revision, None).await
    }

    fn start(&self, method: Method, revision: Revision) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        let request = request.header("mcp-protocol-version", revision.name());
        match self.session.get().filter(|_| !revision.is_stateless()) {
            Some(session) => request.header(SESSION_ID, session),
            None => request,
        }
    }

    fn post(&self, revision: Revision, message: &Value) -> RequestBuilder {
        let mut request = if message["method"] == "initialize" {
            // No revision has been agreed, and a server refuses a header that names one it lacks.
            self.client.post(self.url.clone())
        } else {
            self.start(Method::POST, revision)
        };
        if revision.is_stateless() {
            for (name, value) in headers::of(message, lock(&self.router.mirrored).as_ref()) {
                request = request.header(name, value);
            }
        }
        request
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(message.to_string())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(broken)?;
        self.check_session(&response)?;
        Ok(response)
    }

    fn check_session(&self, response: &Response) -> Result<()> {
        if response.status() == StatusCode::NOT_FOUND && self.session.get().is_some() {
            self.router.close("it no longer knows the session");
            return Err(self.router.why_closed());
        }
        Ok(())
    }

    async fn receive(
        self: &Arc<Self>,
        mut response: Response,
        revision: Revision,
        origin: Option<u64>,
    ) -> Result<()> {
        if has_events(&response) {
            let mut events = Events::default();
            while let Some(chunk) = response.chunk().await.map_err(broken)? {
                for message in events.feed(&chunk)? {
                    if let Some(answer) = self.router.deliver(&message, origin).await {
                        let _ = self.tell(revision, &answer).await;
                    }
                }
            }
            return Ok(());
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > MAX_MESSAGE_BYTES {
                return Err(too_large());
            }
            body.extend(chunk);
        }
        // A refusal in the protocol's own terms says more than its status.
        let is_reply = || {
            serde_json::from_slice::<Value>(&body).is_ok_and(|body| body["error"]["code"].is_i64())
        };
        let status = response.status();
        if status.is_success() || (status != StatusCode::UNAUTHORIZED && is_reply()) {
            self.router.deliver(&body, origin).await;
        }
        check(status)?;
        Err(invalid_reply("it is not a JSON-RPC response"))
    }

    async fn end_session(self: Arc<Self>) {
        self.router.closed.cancelled().await;
        if let Some(session) = self.session.get() {
            let request = self
                .client
                .delete(self.url.clone())
                .header(SESSION_ID, session);
            let _ = request.timeout(FAREWELL_DEADLINE).send().await;
        }
    }
}

fn has_events(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE);
    media_type.is_some_and(|name| {
        name.as_bytes()
            .to_ascii_lowercase()
            .starts_with(EVENTS.as_bytes())
    })
}

fn check(status: StatusCode) -> Result<()> {
    if status.is_success() {
        return Ok(());
    }
    let error = Error::new(
        "http_error",
        format!("The server answered with HTTP {status}"),
    );
    Err(error.with_detail("status", status.as_u16()))
}

/// Leaves the address out, since it may hold a secret.
fn broken(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |each| each.source());
    let cause = chain.last().map(ToString::to_string).unwrap_or_default();
    if error.is_connect() {
        Error::new("unreachable", format!("Cannot reach the server: {cause}"))
    } else {
        disconnected(&cause)
    }
}

fn header_map(headers: &[(String, String)]) -> Result<HeaderMap> {
    let parsed = headers.iter().map(|(name, value)| {
        let problem = |part| format!("The {part} of the header '{name}' is not valid");
        let name = HeaderName::try_from(name).or_fail("invalid_header", problem("name"))?;
        let mut value = HeaderValue::try_from(value).or_fail("invalid_header", problem("value"))?;
        value.set_sensitive(true);
        Ok((name, value))
    });
    parsed.collect()
}
