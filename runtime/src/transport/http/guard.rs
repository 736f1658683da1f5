//! Keeps web pages from reaching the server through a visitor's browser.
//!
//! A page can have its own name resolve to this server, which `Host` reveals. Or it can call across
//! sites, which `Origin` reveals.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS, HOST, ORIGIN, VARY,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::body::Arriving;
use super::owner;
use super::refusal::{Handled, Refusal, header, set_header};
use crate::{Result, ResultExt};

#[derive(Default)]
pub(super) struct Guard {
    pub(super) public_url: Option<PublicUrl>,
    /// Whether any IP address will do as the host. Only a name can be made to point elsewhere.
    pub(super) any_address: bool,
    pub(super) is_owner_only: bool,
    hosts: Vec<String>,
    origins: Vec<String>,
}

pub(super) struct PublicUrl {
    host: String,
    origin: String,
    /// Empty, or starting with a slash and not ending in one.
    pub(super) path: String,
}

impl PublicUrl {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let message = format!("The public URL '{url}' has to be like https://mcp.example.com");
        Self::read(url).or_fail("invalid_url", message)
    }

    fn read(url: &str) -> Option<Self> {
        let url: Uri = url.trim().parse().ok()?;
        let (scheme, host) = (url.scheme_str()?, plain_host(url.authority()?)?);
        // A browser leaves the usual port out of `Origin`.
        let origin = match (scheme, url.port_u16()) {
            ("http", None | Some(80)) | ("https", None | Some(443)) => format!("{scheme}://{host}"),
            ("http" | "https", Some(port)) => format!("{scheme}://{host}:{port}"),
            _ => return None,
        };
        let path = url.path().trim_end_matches('/').to_owned();
        Some(Self { host, origin, path })
    }
}

impl Guard {
    pub(super) fn allow_host(&mut self, host: &str) -> Result<()> {
        let message = format!("The host '{host}' has to be like mcp.example.com");
        let name = host.trim().parse().ok().as_ref().and_then(plain_host);
        self.hosts.push(name.or_fail("invalid_host", message)?);
        Ok(())
    }

    /// Any scheme will do, since browser extensions and editors have their own.
    pub(super) fn allow_origin(&mut self, origin: &str) -> Result<()> {
        let message = format!("The origin '{origin}' has to be like https://app.example.com");
        let read = |url: Uri| {
            let (scheme, authority) = (url.scheme()?, url.authority()?);
            plain_host(authority).filter(|_| url.path() == "/")?;
            let web = PublicUrl::read(origin).map(|url| url.origin);
            Some(web.unwrap_or_else(|| format!("{scheme}://{authority}").to_ascii_lowercase()))
        };
        let origin = origin.trim().parse().ok().and_then(read);
        self.origins
            .push(origin.or_fail("invalid_origin", message)?);
        Ok(())
    }

    /// Whether requests are expected from beyond this machine.
    pub(super) fn has_other_hosts(&self) -> bool {
        self.named_hosts().any(|host| !is_loopback(host))
    }

    /// An address that the operator has named for others to call at or from.
    pub(super) fn public_address(&self) -> Option<&str> {
        let public = self.public_url.iter().map(|url| &url.origin);
        let hosts = self.hosts.iter().filter(|host| !is_loopback(host));
        let is_web_site =
            |origin: &&String| PublicUrl::read(origin).is_some_and(|url| !is_loopback(&url.host));
        let mut named = public
            .chain(hosts)
            .chain(self.origins.iter().filter(is_web_site));
        named.next().map(String::as_str)
    }

    /// The URL of the server's root as its clients know it, with no slash at the end.
    pub(super) fn base_url(&self, headers: &HeaderMap) -> String {
        match &self.public_url {
            Some(url) => format!("{}{}", url.origin, url.path),
            None => format!("http://{}", header(headers, HOST).unwrap_or("localhost")),
        }
    }

    /// The host that a request names, if it is this server.
    pub(super) fn check_host(&self, uri: &Uri, headers: &HeaderMap) -> Handled<Authority> {
        let host = match headers.get(HOST) {
            Some(host) => host.as_bytes().try_into().ok(),
            None => uri.authority().cloned(),
        };
        host.filter(|host| self.serves(host)).ok_or_else(|| {
            let message = "This server does not answer to that Host; see its --allow-host";
            Refusal::new(StatusCode::FORBIDDEN, message)
        })
    }

    /// Passes the request on to `next`, if it may come in.
    pub(super) async fn admit<F: Future<Output: IntoResponse>>(
        &self,
        request: Request,
        next: impl FnOnce(Request) -> F,
    ) -> Handled {
        let other_origin = match self.check_origin(&request) {
            Ok(origin) => origin,
            Err(refusal) => {
                drop(Arriving::from(request.into_body()));
                return Err(refusal);
            }
        };
        let mut response = if other_origin.is_some() && request.method() == Method::OPTIONS {
            preflight(request.headers())
        } else {
            next(request).await.into_response()
        };
        if let Some(origin) = other_origin {
            share_with(&origin, &mut response);
        }
        Ok(response)
    }

    /// The origin of a request that comes from another site, which has to be an allowed one.
    fn check_origin(&self, request: &Request) -> Handled<Option<String>> {
        let headers = request.headers();
        if self.is_owner_only {
            owner::refuse_proxies(headers)?;
        }
        let host = self.check_host(request.uri(), headers)?;
        let Some(origin) = headers.get(ORIGIN) else {
            return Ok(None);
        };
        let origin = origin.to_str().unwrap_or_default().to_ascii_lowercase();
        if self.origins.contains(&origin) {
            return Ok(Some(origin));
        }
        if !self.is_own(&origin, &host) {
            let message = "This server does not answer to that Origin; see its --allow-origin";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        Ok(None)
    }

    fn serves(&self, authority: &Authority) -> bool {
        let host = authority.host();
        let named = || {
            self.named_hosts()
                .any(|named| named.eq_ignore_ascii_case(host))
        };
        !authority.as_str().contains('@')
            && (is_loopback(host) || named() || (self.any_address && address(host).is_some()))
    }

    /// Another port of this machine is another site: any dev server can have one.
    fn is_own(&self, origin: &str, host: &Authority) -> bool {
        let same_place = |origin: Uri| {
            let name = origin.host().unwrap_or_default();
            let same_name = name.eq_ignore_ascii_case(host.host())
                || (is_loopback(name) && is_loopback(host.host()));
            origin.scheme().is_some() && same_name && origin.port_u16() == host.port_u16()
        };
        self.public_url
            .as_ref()
            .is_some_and(|url| url.origin == origin)
            || origin.parse().is_ok_and(same_place)
    }

    fn named_hosts(&self) -> impl Iterator<Item = &str> {
        let public = self.public_url.iter().map(|url| &url.host);
        self.hosts.iter().chain(public).map(String::as_str)
    }
}

/// Tells a page on an allowed origin what it may send.
fn preflight(headers: &HeaderMap) -> Response {
    let mut response = StatusCode::NO_CONTENT.into_response();
    let wanted = header(headers, ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or_default();
    set_header(&mut response, ACCESS_CONTROL_ALLOW_HEADERS, wanted);
    set_header(
        &mut response,
        ACCESS_CONTROL_ALLOW_METHODS,
        "GET, POST, DELETE",
    );
    response
}

/// Lets a page on an allowed origin read the answer.
fn share_with(origin: &str, response: &mut Response) {
    set_header(response, ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    set_header(
        response,
        ACCESS_CONTROL_EXPOSE_HEADERS,
        "mcp-session-id, www-authenticate",
    );
    set_header(response, VARY, "origin");
}

/// A wildcard would never match, so it is refused rather than kept.
fn plain_host(authority: &Authority) -> Option<String> {
    let is_plain = !authority.as_str().contains(['@', '*', ',']) && !authority.host().is_empty();
    is_plain.then(|| authority.host().to_ascii_lowercase())
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
