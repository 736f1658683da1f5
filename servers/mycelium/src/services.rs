//! Grove's services. Every request goes as a user, with that user's token from Heartwood.

mod cache;

use std::fmt;

use grove_mcp::{Error, Result, WritePermit};
use grove_mcp_common::http::{self, Method, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::cache::Cache;
use crate::settings;
use crate::user::{Tenant, User};

/// All six services.
pub(crate) struct Services {
    pub(crate) lattice: TenantService,
    rings: Option<TenantService>,
    pub(crate) bloom: Service,
    pub(crate) amber: Service,
    pub(crate) meadow: Service,
    pub(crate) scout: Service,
    pub(crate) meadow_has_visibility: bool,
}

/// A service whose paths start with `/api`.
pub(crate) struct Service {
    name: &'static str,
    http: http::Service,
    cache: Cache,
}

/// One whose paths start with `/api/{tenant}`. It cannot be reached without a [`Tenant`].
pub(crate) struct TenantService(Service);

#[must_use]
pub(crate) struct Request<'a> {
    service: &'a Service,
    user: &'a User,
    http: http::Request,
    /// What tells it from the user's other requests to the service.
    key: String,
}

impl Services {
    pub(crate) fn new(settings: &settings::Services, cache: &Cache) -> Result<Self> {
        let service = |name, url: &str| {
            let cache = cache.clone();
            http::Service::new(name, url).map(|http| Service { name, http, cache })
        };
        let rings = settings.rings.as_ref().map(|url| service("Rings", url));
        Ok(Self {
            lattice: TenantService(service("Lattice", &settings.lattice)?),
            rings: rings.transpose()?.map(TenantService),
            bloom: service("Bloom", &settings.bloom)?,
            amber: service("Amber", &settings.amber)?,
            meadow: service("Meadow", &settings.meadow)?,
            scout: service("Scout", &settings.scout)?,
            meadow_has_visibility: settings.meadow_has_visibility,
        })
    }

    pub(crate) fn rings(&self) -> Result<&TenantService> {
        self.rings.as_ref().ok_or_else(|| {
            Error::new("not_configured", "This server is not connected to Rings")
                .with_hint("Its operator has to set RINGS_URL.")
        })
    }
}

impl Service {
    pub(crate) fn get<'a>(&'a self, user: &'a User, path: &[&str]) -> Request<'a> {
        self.request(user, path, http::Service::get)
    }

    /// A POST that changes nothing.
    pub(crate) fn ask<'a>(&'a self, user: &'a User, path: &[&str]) -> Request<'a> {
        self.request(user, path, http::Service::query_by_post)
    }

    pub(crate) fn change<'a>(
        &'a self,
        permit: &WritePermit,
        user: &'a User,
        method: Method,
        path: &[&str],
    ) -> Request<'a> {
        self.request(user, path, |service, path| {
            service.change(permit, method, path)
        })
    }

    fn request<'a>(
        &'a self,
        user: &'a User,
        path: &[&str],
        start: impl FnOnce(&http::Service, &[&str]) -> http::Request,
    ) -> Request<'a> {
        Request {
            service: self,
            user,
            http: start(&self.http, &[&["api"], path].concat()),
            key: format!("{}{path:?}", self.name),
        }
    }
}

impl TenantService {
    pub(crate) fn get<'a>(&'a self, tenant: &Tenant<'a>, path: &[&str]) -> Request<'a> {
        self.0
            .get(tenant.member(), &[&[tenant.name()], path].concat())
    }

    pub(crate) fn change<'a>(
        &'a self,
        permit: &WritePermit,
        tenant: &Tenant<'a>,
        method: Method,
        path: &[&str],
    ) -> Request<'a> {
        let path = [&[tenant.name()], path].concat();
        self.0.change(permit, tenant.member(), method, &path)
    }
}

impl Request<'_> {
    /// Adds a query parameter, unless it is `None`.
    pub(crate) fn query(mut self, name: &str, value: impl Serialize + fmt::Debug) -> Self {
        self.key += &format!("&{name}={value:?}");
        self.with(|http| http.query(name, value))
    }

    /// Sets the body or a limit.
    pub(crate) fn with(mut self, change: impl FnOnce(http::Request) -> http::Request) -> Self {
        self.http = change(self.http);
        self
    }

    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.send().await?.json()
    }

    /// The same, but an answer from the last few seconds will do if the user has not written since.
    pub(crate) async fn cached<T: DeserializeOwned>(self) -> Result<T> {
        let (cache, user, key) = (&self.service.cache, self.user, self.key.clone());
        if let Some(response) = cache.get(user, &key) {
            return response.json();
        }
        let response = self.send().await?;
        let value = response.json()?;
        cache.put(user, key, response);
        Ok(value)
    }

    /// Sends it once. It has to succeed.
    pub(crate) async fn send(self) -> Result<Response> {
        let token = self.user.heartwood_token.as_deref().ok_or_else(|| {
            Error::new(
                "identity_unavailable",
                "Heartwood cannot renew the user's sign-in just now",
            )
            .with_hint("Nothing was sent. Try again later.")
        })?;
        let response = self.http.bearer(token).send().await?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(explain(&response, token))
    }
}

fn explain(response: &Response, token: &str) -> Error {
    let failure = response.failure();
    let mut message = failure.message().to_owned();
    // Bloom gives its reasons as plain text.
    if response
        .header("content-type")
        .is_some_and(|it| it.starts_with("text/plain"))
    {
        let text = String::from_utf8_lossy(response.body()).replace(token, "[redacted]");
        message += &format!(": {:.300}", text.trim());
    }
    let (code, hint) = match response.status().as_u16() {
        401 => (
            failure.code(),
            Some("Ask the user to connect to this server again."),
        ),
        402 => (
            "no_credits",
            Some("The user has to buy credits. Do not try again."),
        ),
        409 => (
            "conflict",
            Some("Look at what exists before you try again."),
        ),
        413 => ("too_large", Some("Send less.")),
        _ => (failure.code(), failure.hint()),
    };
    let error = Error::new(code.to_owned(), message.replace(token, "[redacted]"));
    hint.into_iter().fold(error, Error::with_hint)
}

impl fmt::Debug for Services {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Services").finish_non_exhaustive()
    }
}
