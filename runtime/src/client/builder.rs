//! Says how to reach a server, and connects.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

use super::connection::{Connection, Link};
use super::http::Http;
use super::router::Router;
use super::{Client, stdio};
use crate::{Error, Result};

/// Says how to reach a server. End with [`connect`](Self::connect).
#[must_use]
pub struct ClientBuilder {
    endpoint: Endpoint,
    headers: Vec<(String, String)>,
    deadline: Duration,
    legacy: bool,
}

pub(super) enum Endpoint {
    Stdio(Box<Command>),
    Http(String),
}

impl ClientBuilder {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            headers: Vec::new(),
            deadline: Duration::from_secs(60),
            legacy: false,
        }
    }

    /// Adds a header to every HTTP request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets how long connecting may take, and then each request. The default is 60 seconds.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// Opens with the `initialize` handshake, without first trying revision 2026-07-28.
    pub fn legacy(mut self) -> Self {
        self.legacy = true;
        self
    }

    /// Starts or reaches the server, and agrees on a revision.
    pub async fn connect(mut self) -> Result<Client> {
        let deadline = self.deadline;
        let attempts = async {
            let may_retry = !self.legacy && matches!(self.endpoint, Endpoint::Stdio(_));
            match self.attempt().await {
                // Some older servers exit when the first message is not `initialize`.
                Err(error) if may_retry && error.code() == "disconnected" => {
                    self.legacy = true;
                    self.attempt().await
                }
                outcome => outcome,
            }
        };
        timeout(deadline, attempts).await.unwrap_or_else(|_| {
            let message = format!("The server did not answer within {deadline:?} of connecting");
            Err(Error::new("timed_out", message))
        })
    }

    async fn attempt(&mut self) -> Result<Client> {
        let router = Arc::new(Router::default());
        let open = router.closed.clone().drop_guard();
        let link = match &mut self.endpoint {
            Endpoint::Stdio(_) if !self.headers.is_empty() => {
                let message = "Headers go only with a server that is reached over HTTP";
                return Err(Error::new("invalid_header", message));
            }
            Endpoint::Stdio(command) => Link::Stdio(stdio::start(command, &router)?),
            Endpoint::Http(url) => Link::Http(Http::new(url, &self.headers, &router)?),
        };
        Ok(Client {
            connection: Connection::open(link, router, self.deadline, self.legacy).await?,
            principal: None,
            confirms: false,
            _open: Arc::new(open),
        })
    }
}

/// The address, the headers and the environment may all hold secrets.
impl fmt::Debug for ClientBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("ClientBuilder");
        builder.finish_non_exhaustive()
    }
}
