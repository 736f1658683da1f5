//! An upstream's answer, and what each kind of failure means to a model.

use grove_mcp::{Error, Result, ResultExt, Value};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;

use super::retry_advice;
use crate::code;

const MAX_REASON_BYTES: usize = 500;
/// Where services put the reason for a failure.
const REASON_POINTERS: [&str; 7] = [
    "/message",
    "/error_description",
    "/error",
    "/error/message",
    "/errorMessages/0",
    "/errors/0",
    "/errors/0/message",
];

/// An upstream's answer, of any status.
#[derive(Debug)]
pub struct Response {
    service: &'static str,
    mutates: bool,
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    truncated: bool,
}

impl Response {
    pub(super) async fn read(
        service: &'static str,
        mutates: bool,
        mut response: reqwest::Response,
        limit: usize,
    ) -> reqwest::Result<Self> {
        let (body, truncated) = read_body(&mut response, limit).await?;
        Ok(Self {
            service,
            mutates,
            status: response.status(),
            headers: std::mem::take(response.headers_mut()),
            body,
            truncated,
        })
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// A header's value, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, up to the request's limit.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Whether the body went on past the limit.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// The response, if its status is a success.
    pub fn checked(&self) -> Result<&Self> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(self.failure())
        }
    }

    /// The body as JSON, if the status is a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let service = self.service;
        if self.checked()?.truncated {
            let message = format!("{service} answered with over {} bytes", self.body.len());
            return Err(Error::new("upstream_too_large", message).with_hint("Ask for less."));
        }
        let message = format!("{service} answered with something other than the JSON expected");
        let parsed = serde_json::from_slice(&self.body).or_fail("upstream_malformed", message);
        parsed.map_err(|error| error.with_hint(retry_advice(self.mutates)))
    }

    /// The error that this response amounts to.
    pub fn failure(&self) -> Error {
        self.failure_as(self.status)
    }

    /// The same, for a service that has sent another status than the `meant` one.
    pub fn failure_as(&self, meant: StatusCode) -> Error {
        let (code, problem) = match meant.as_u16() {
            401 => ("upstream_unauthorized", "did not accept the credentials"),
            403 => (code::UPSTREAM_FORBIDDEN, "does not allow this"),
            404 | 410 => (code::NOT_FOUND, "has no such thing"),
            429 => ("upstream_rate_limited", "is limiting requests"),
            300..=399 => (
                "upstream_redirected",
                "redirected the request; check its base URL",
            ),
            500.. => ("upstream_failed", "failed"),
            _ => (code::UPSTREAM_REFUSED, "refused the request"),
        };
        let status = self.status.as_u16();
        let error = Error::new(
            code,
            format!(
                "{} {problem} (HTTP {status}){}",
                self.service,
                self.reason()
            ),
        );
        let status = meant.as_u16();
        match self
            .header("retry-after")
            .and_then(|seconds| seconds.parse::<u64>().ok())
        {
            Some(seconds) => error.with_hint(format!("Try again in {seconds} s.")),
            None if status == 429 || status >= 500 => {
                error.with_hint(retry_advice(self.mutates && status != 429))
            }
            None => error,
        }
    }

    /// The service's own words. A body that is not JSON is a proxy's page, and no use to a model.
    fn reason(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let parts = REASON_POINTERS
            .iter()
            .filter_map(|pointer| body.pointer(pointer)?.as_str());
        let reason = String::from_iter(parts.map(|part| format!(": {part}")));
        reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()
    }
}

/// The first `limit` bytes of a body, and whether it has more. The rest is not fetched.
pub async fn read_body(
    response: &mut reqwest::Response,
    limit: usize,
) -> reqwest::Result<(Vec<u8>, bool)> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    let has_more = body.len() > limit;
    body.truncate(limit);
    Ok((body, has_more))
}
