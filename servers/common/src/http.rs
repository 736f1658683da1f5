//! Requests to an upstream service: bounded in time and size, and never retried.

mod response;

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::Duration;

use grove_mcp::{Error, Result, ResultExt, WritePermit};
pub use reqwest::multipart::{Form as Multipart, Part};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, ClientBuilder, RequestBuilder};
pub use reqwest::{Method, StatusCode, Url};
use serde::Serialize;

pub use self::response::{Response, read_body};
use crate::outside;

const DEFAULT_DEADLINE: Duration = Duration::from_secs(30);
const DEFAULT_BODY_BYTES: usize = 32 << 20;
const MAX_REDIRECTS: usize = 5;

// Made at the first request, since loading the system's certificates would slow every start.
static FOR_GET: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
    client_builder()
        .redirect(Policy::custom(same_origin))
        .build()
});
/// A redirect can turn a POST into a GET, whose success would pass for the POST's.
static FOR_OTHERS: LazyLock<reqwest::Result<Client>> =
    LazyLock::new(|| client_builder().redirect(Policy::none()).build());

/// The settings that every client shares, for a back end that needs one of its own.
#[expect(deprecated, reason = "the other provider takes minutes to build")]
pub fn client_builder() -> ClientBuilder {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().user_agent(concat!("grove-mcp/", env!("CARGO_PKG_VERSION")));
    match outside::stand_in() {
        Some(_) => builder.tls_certs_only([]),
        None => builder,
    }
}

/// An upstream service at a base URL.
///
/// A path is given as segments, each of which stays one segment whatever it holds.
#[derive(Clone, Debug)]
pub struct Service {
    name: &'static str,
    base: Url,
    deadline: Duration,
}

impl Service {
    /// A service that messages call `name`. Requests have 30 seconds.
    pub fn new(name: &'static str, base: &str) -> Result<Self> {
        let base = Url::parse(base.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let message = format!("The base URL of {name} has to start with http:// or https://");
        Ok(Self {
            name,
            base: base.or_fail("invalid_config", message)?,
            deadline: DEFAULT_DEADLINE,
        })
    }

    /// Sets how long a request may take, its body included.
    #[must_use]
    pub fn with_deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// The service, unless credentials would cross a network to it as plain text.
    pub fn require_tls(self) -> Result<Self> {
        let host = self.base.host_str().unwrap_or_default();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host.rsplit('.').next() == Some("localhost")
            || address.is_ok_and(|address| address.is_loopback());
        if is_local || self.base.scheme() == "https" {
            return Ok(self);
        }
        let message = format!(
            "The base URL of {} has to start with https://, or its token would cross the network \
             as plain text",
            self.name
        );
        Err(Error::new("invalid_config", message))
    }

    /// The base URL.
    pub fn base(&self) -> &Url {
        &self.base
    }

    /// A GET.
    pub fn get(&self, path: &[&str]) -> Request {
        self.request(Method::GET, path, false)
    }

    /// A POST that changes nothing of the user's, such as a query or a token exchange.
    pub fn query_by_post(&self, path: &[&str]) -> Request {
        self.request(Method::POST, path, false)
    }

    /// A request that changes something.
    pub fn change(&self, permit: &WritePermit, method: Method, path: &[&str]) -> Request {
        let mut request = self.request(method, path, true);
        request.builder = permit.try_spend().and(request.builder);
        request
    }

    fn request(&self, method: Method, path: &[&str], mutates: bool) -> Request {
        let builder = self.url(path).and_then(|url| {
            let client = if method == Method::GET {
                &FOR_GET
            } else {
                &FOR_OTHERS
            };
            let client = client
                .as_ref()
                .or_fail("http_unavailable", "HTTP could not be set up")?;
            Ok(client.request(method, url).timeout(self.deadline))
        });
        Request {
            service: self.name,
            builder,
            mutates,
            body_bytes: DEFAULT_BODY_BYTES,
        }
    }

    fn url(&self, path: &[&str]) -> Result<Url> {
        // The URL parser would read these as structure, or drop their tabs and line ends.
        let is_structure = |segment: &&&str| {
            matches!(**segment, "" | "." | "..") || segment.contains(['\t', '\n', '\r'])
        };
        if let Some(segment) = path.iter().find(is_structure) {
            let message = format!("{segment:?} cannot be a name at {}", self.name);
            return Err(Error::new("invalid_name", message));
        }
        let mut url = self.base.clone();
        if let (false, Ok(mut segments)) = (path.is_empty(), url.path_segments_mut()) {
            segments.pop_if_empty().extend(path);
        }
        Ok(url)
    }
}

/// A request that is yet to be sent.
#[must_use]
pub struct Request {
    service: &'static str,
    builder: Result<RequestBuilder>,
    mutates: bool,
    body_bytes: usize,
}

impl Request {
    /// Adds a query parameter.
    pub fn query(self, name: &str, value: impl Serialize) -> Self {
        self.map(|request| request.query(&[(name, value)]))
    }

    /// Adds a header.
    pub fn header(self, name: &'static str, value: &str) -> Self {
        self.map(|request| request.header(name, value))
    }

    /// Authenticates with a token.
    pub fn bearer(self, token: &str) -> Self {
        self.map(|request| request.bearer_auth(token))
    }

    /// Authenticates with a name and a password.
    pub fn basic(self, user: &str, password: &str) -> Self {
        self.map(|request| request.basic_auth(user, Some(password)))
    }

    /// Sets a JSON body.
    pub fn json(self, body: &impl Serialize) -> Self {
        self.map(|request| request.json(body))
    }

    /// Sets a form as the body.
    pub fn form(self, body: &impl Serialize) -> Self {
        self.map(|request| request.form(body))
    }

    /// Sets a multipart form as the body.
    pub fn multipart(self, form: Multipart) -> Self {
        self.map(|request| request.multipart(form))
    }

    /// Sets the body.
    pub fn bytes(self, body: Vec<u8>) -> Self {
        self.map(|request| request.body(body))
    }

    /// Reads no more of the response than this, in place of 32 MiB.
    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes;
        self
    }

    /// Sends the request. Any status is a response; see [`Response::checked`].
    pub async fn send(self) -> Result<Response> {
        let failed = |cause| no_response(self.service, self.mutates, cause);
        let response = outside::send(self.builder?).await.map_err(failed)?;
        Response::read(self.service, self.mutates, response, self.body_bytes)
            .await
            .map_err(failed)
    }

    fn map(mut self, change: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Self {
        self.builder = self.builder.map(change);
        self
    }
}

fn no_response(service: &str, mutates: bool, cause: reqwest::Error) -> Error {
    let unsent = cause.is_builder() || cause.is_connect();
    let error = if cause.is_builder() {
        let message = format!(
            "A request to {service} cannot be formed; check its credentials for stray characters"
        );
        Error::new("invalid_config", message)
    } else if cause.is_timeout() {
        Error::new(
            "upstream_timed_out",
            format!("{service} did not answer in time"),
        )
    } else if cause.is_connect() {
        Error::new(
            "upstream_unreachable",
            format!("{service} cannot be reached"),
        )
    } else {
        Error::new("upstream_failed", format!("{service} broke off its answer"))
    };
    // A URL can hold a secret.
    error
        .with_hint(retry_advice(mutates && !unsent))
        .with_cause(cause.without_url())
}

fn retry_advice(may_have_changed: bool) -> &'static str {
    if may_have_changed {
        "The change may have been made. Check before you try again."
    } else {
        "Try again later."
    }
}

/// Credentials travel with a request, so it may not be sent on to anyone else.
fn same_origin(attempt: Attempt<'_>) -> Action {
    match attempt.previous() {
        hops @ [first, ..]
            if first.origin() == attempt.url().origin() && hops.len() <= MAX_REDIRECTS =>
        {
            attempt.follow()
        }
        _ => attempt.stop(),
    }
}
