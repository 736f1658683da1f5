//! Agrees on a revision with the server, and listens for its changes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::http::Http;
use super::router::Router;
use super::{RemoteTool, headers, invalid_reply};
use crate::protocol::{Outbox, Revision};
use crate::{JsonObject, Result, lock};

pub(super) const MODERN: Revision = Revision::V2026_07_28;
const LEGACY: Revision = Revision::V2025_11_25;
/// Some older servers never answer a method that they do not know.
const DISCOVERY_WAIT: Duration = Duration::from_secs(2);
/// How long connecting waits for what it can do without.
const EXTRAS_WAIT: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);

pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) router: Arc<Router>,
    pub(super) deadline: Duration,
    pub(super) revision: Revision,
    /// The result of `server/discover` or `initialize`.
    pub(super) description: Value,
}

pub(super) enum Link {
    Stdio(Outbox),
    Http(Arc<Http>),
}

impl Connection {
    pub(super) async fn open(
        link: Link,
        router: Arc<Router>,
        deadline: Duration,
        legacy: bool,
    ) -> Result<Arc<Self>> {
        let mut connection = Self {
            link,
            router,
            deadline,
            revision: LEGACY,
            description: Value::Null,
        };
        (connection.revision, connection.description) = if legacy {
            connection.initialize().await?
        } else {
            connection.discover_or_initialize().await?
        };
        if !connection.revision.is_stateless() {
            connection.finish_handshake().await?;
        }
        let connection = Arc::new(connection);
        connection.start_listening().await;
        Ok(connection)
    }

    /// Whether a call's headers depend on schemas that are not at hand.
    pub(super) fn needs_schemas(&self) -> bool {
        matches!(self.link, Link::Http(_))
            && self.revision.is_stateless()
            && lock(&self.router.mirrored).is_none()
    }

    pub(super) fn remember(&self, tools: &[RemoteTool]) {
        *lock(&self.router.mirrored) = Some(headers::Mirrored::of(tools));
    }

    /// Discovery stays open during the handshake, since the server may only be slow to start.
    async fn discover_or_initialize(&self) -> Result<(Revision, Value)> {
        let refused = CancellationToken::new();
        let discover = async {
            let params = JsonObject::new();
            let found = self.exchange(MODERN, "server/discover", params, None).await;
            let found = found.ok().filter(|found| {
                let revisions = found["supportedVersions"].as_array();
                revisions.is_some_and(|all| all.iter().any(|each| each == MODERN.name()))
            });
            refused.cancel();
            found
        };
        let initialize = async {
            let _ = timeout(DISCOVERY_WAIT, refused.cancelled()).await;
            self.initialize().await
        };
        tokio::select! {
            biased;
            Some(description) = discover => Ok((MODERN, description)),
            agreed = initialize => agreed,
        }
    }

    async fn initialize(&self) -> Result<(Revision, Value)> {
        // Without roots: a server asks for them outside any call, and may widen its reach to them.
        let capabilities = json!({"elicitation": {}, "sampling": {}});
        let params = object([
            ("protocolVersion", LEGACY.name().into()),
            ("capabilities", capabilities),
            ("clientInfo", identity()),
        ]);
        let result = self.exchange(LEGACY, "initialize", params, None).await?;
        let named = &result["protocolVersion"];
        match named.as_str().and_then(Revision::named) {
            Some(revision) if !revision.is_stateless() => Ok((revision, result)),
            _ => Err(invalid_reply(&format!("it chose the revision {named}"))),
        }
    }

    async fn finish_handshake(&self) -> Result<()> {
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        match &self.link {
            Link::Stdio(outbox) => outbox.send(&initialized),
            Link::Http(http) => http.tell(self.revision, &initialized).await?,
        }
        if self.description["capabilities"]["logging"].is_object() {
            // Each call's own client decides which lines it wants.
            let params = object([("level", "debug".into())]);
            let _ = timeout(EXTRAS_WAIT, self.request("logging/setLevel", params, None)).await;
        }
        Ok(())
    }

    async fn start_listening(self: &Arc<Self>) {
        let wanted = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| self.description["capabilities"][list]["listChanged"] == true);
        let wanted = JsonObject::from_iter(
            wanted.map(|list| (format!("{list}ListChanged"), Value::Bool(true))),
        );
        let needs_stream = match self.link {
            _ if self.revision.is_stateless() => !wanted.is_empty(),
            Link::Http(_) => true,
            Link::Stdio(_) => false,
        };
        if needs_stream {
            let listening = Arc::clone(self).listen(wanted);
            let closed = self.router.closed.clone();
            tokio::spawn(closed.run_until_cancelled_owned(listening));
            let _ = timeout(EXTRAS_WAIT, self.router.listening.cancelled()).await;
            self.router.listening.cancel();
        }
    }

    /// Opens the stream of changes again whenever it breaks, until the server refuses it.
    async fn listen(self: Arc<Self>, wanted: JsonObject) {
        let _settled = self.router.listening.drop_guard_ref();
        let mut retry = FIRST_RETRY;
        loop {
            let opened = tokio::time::Instant::now();
            let ended = match &self.link {
                Link::Http(http) if !self.revision.is_stateless() => {
                    http.listen(self.revision).await
                }
                _ => {
                    let params = object([("notifications", wanted.clone().into())]);
                    let listened = self.request("subscriptions/listen", params, None);
                    listened.await.map(drop)
                }
            };
            if ended.is_err_and(|error| error.code() == "remote_error") {
                return;
            }
            if opened.elapsed() > LAST_RETRY {
                retry = FIRST_RETRY;
            }
            sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    /// Sends a notification or an answer, without waiting.
    pub(super) fn post(&self, message: Value) {
        match &self.link {
            Link::Stdio(outbox) => outbox.send(&message),
            Link::Http(http) => http.tell_later(self.revision, message),
        }
    }
}

pub(super) fn identity() -> Value {
    json!({"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION")})
}

fn object<const N: usize>(fields: [(&str, Value); N]) -> JsonObject {
    JsonObject::from_iter(fields.map(|(key, value)| (key.to_owned(), value)))
}
