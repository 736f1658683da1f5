//! Streamable HTTP, the older HTTP+SSE, and WebSocket, behind one set of guards.

mod auth;
mod body;
mod events;
mod guard;
mod limits;
mod listener;
mod refusal;
mod sessions;
mod sse;
mod streamable;
mod websocket;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::auth::Auth;
pub use self::auth::{StaticTokens, TokenVerifier};
use self::guard::{Guard, PublicUrl};
pub use self::limits::HttpLimits;
use self::sessions::Sessions;
use super::stop_signal;
use crate::{Error, Result, Server};

/// Puts a [`Server`] on the network: Streamable HTTP at `/mcp`, HTTP+SSE at `/sse`, and WebSocket
/// at `/mcp` or `/ws`.
///
/// The inherited `--http` flag does this with the defaults. Use it directly to authenticate in
/// your own way, or to serve routes of your own.
///
/// ```no_run
/// # use grove_mcp::{Http, Server};
/// # async fn run(server: Server) -> grove_mcp::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
/// let health = axum::Router::new().route("/health", axum::routing::get("ok"));
/// Http::new(server).routes(health).serve(listener).await
/// # }
/// ```
#[must_use]
pub struct Http {
    server: Server,
    guard: Guard,
    auth: Auth,
    sessions: bool,
    open_to_all: bool,
    limits: HttpLimits,
    guarded_routes: Router,
    open_routes: Router,
}

/// What the handlers share.
struct Shared {
    server: Server,
    guard: Guard,
    auth: Auth,
    limits: HttpLimits,
    keeps_sessions: bool,
    sessions: Sessions,
    streams: Arc<Semaphore>,
    body_budget: Arc<Semaphore>,
    /// Cancelled when the server is asked to stop.
    stopping: CancellationToken,
    /// Work that has to end before the process may.
    tasks: TaskTracker,
}

impl Http {
    /// With sessions and no authentication, for requests that name a loopback host.
    pub fn new(server: Server) -> Self {
        Self {
            server,
            guard: Guard::default(),
            auth: Auth::default(),
            sessions: true,
            open_to_all: false,
            limits: HttpLimits::default(),
            guarded_routes: Router::new(),
            open_routes: Router::new(),
        }
    }

    /// Keeps no sessions at `/mcp`, so that any replica can answer any request. Clients from
    /// before 2026-07-28 can then be neither asked a question nor told of changes there.
    pub fn without_sessions(mut self) -> Self {
        self.sessions = false;
        self
    }

    /// Sets the address at which clients reach this server's root, as when it is behind a proxy.
    /// That host and origin are then allowed.
    pub fn public_url(mut self, url: &str) -> Result<Self> {
        self.guard.public_url = Some(PublicUrl::parse(url)?);
        Ok(self)
    }

    /// Serves requests that name this host, on any port.
    pub fn allow_host(mut self, host: &str) -> Result<Self> {
        self.guard.allow_host(host)?;
        Ok(self)
    }

    /// Serves pages from this origin, such as `https://app.example.com`.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self> {
        self.guard.allow_origin(origin)?;
        Ok(self)
    }

    /// Requires a bearer token of every request.
    pub fn authenticate(mut self, verifier: impl TokenVerifier) -> Self {
        self.auth.verifier = Some(Box::new(verifier));
        self
    }

    /// Tells clients where they can get a token.
    pub fn authorization_server(mut self, issuer: impl Into<String>) -> Self {
        self.auth.issuers.push(issuer.into());
        self
    }

    /// Allows listening beyond loopback with no authentication. Whoever can connect can then call.
    pub fn allow_unauthenticated(mut self) -> Self {
        self.open_to_all = true;
        self
    }

    /// Changes the limits.
    pub fn limits(mut self, limits: HttpLimits) -> Self {
        self.limits = limits.within_range();
        self
    }

    /// Adds routes behind the checks of `Host` and `Origin`. They are not authenticated.
    pub fn routes(mut self, routes: Router) -> Self {
        self.guarded_routes = self.guarded_routes.merge(routes);
        self
    }

    /// Adds routes with no checks at all, such as a load balancer's probe.
    pub fn open_routes(mut self, routes: Router) -> Self {
        self.open_routes = self.open_routes.merge(routes);
        self
    }

    /// The routes, to serve in your own way. The limits on connections, the refusal to listen
    /// unauthenticated beyond loopback, and the orderly stop belong to [`serve`](Self::serve).
    pub fn into_router(mut self) -> Router {
        // There is no telling where it will listen, so nobody is taken for the local user.
        self.auth.reachable = true;
        self.assemble().0
    }

    /// Serves until SIGTERM or SIGINT, lets calls in flight finish, and
    /// [closes](Server::close) the server.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let server = self.server.clone();
        let served = self.serve_until(listener, stop_signal()?).await;
        server.close().await;
        served
    }

    /// Serves until `stop` is ready, and lets calls in flight finish. The server may be serving
    /// elsewhere too, so it is left for you to [close](Server::close).
    pub async fn serve_until(
        mut self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let address = listener.local_addr()?;
        if !address.ip().to_canonical().is_loopback() {
            if self.auth.verifier.is_none() && !self.open_to_all {
                let message =
                    format!("Anyone who can reach {address} could call this server's tools");
                return Err(Error::new("unauthenticated", message).with_hint(
                    "Listen on 127.0.0.1, or give --token-file or --allow-unauthenticated.",
                ));
            }
            self.guard.any_address = true;
            self.auth.reachable = true;
        }
        let (router, shared) = self.assemble();
        tokio::select! {
            never = listener::accept(listener, router, &shared) => match never {},
            () = stop => {}
        }
        shared.stopping.cancel();
        shared.tasks.close();
        shared.tasks.wait().await;
        shared.server.flush().await;
        Ok(())
    }

    fn assemble(mut self) -> (Router, Arc<Shared>) {
        self.auth.reachable |= self.guard.has_other_hosts();
        let shared = Arc::new(Shared {
            server: self.server,
            guard: self.guard,
            auth: self.auth,
            keeps_sessions: self.sessions,
            sessions: Sessions::default(),
            streams: Arc::new(Semaphore::new(self.limits.connections)),
            body_budget: Arc::new(Semaphore::new(body::BUDGET_BYTES)),
            limits: self.limits,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let guard = async |State(shared): State<Arc<Shared>>, request: Request, next: Next| {
            shared
                .guard
                .admit(request, |request| next.run(request))
                .await
        };
        let guarded = Router::new()
            .route(
                "/mcp",
                post(streamable::post)
                    .get(streamable::get)
                    .delete(streamable::delete),
            )
            .route("/sse", get(sse::open))
            .route("/messages", post(sse::post))
            .route("/ws", get(websocket::open))
            .with_state(Arc::clone(&shared))
            .merge(self.guarded_routes)
            .layer(from_fn_with_state(Arc::clone(&shared), guard));
        let router = guarded
            .merge(auth::metadata_routes(&shared))
            .merge(self.open_routes);
        (router, shared)
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Http")
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}
