//! Stand-ins for Heartwood and Grove's six services, and a client that signs in.
//!
//! They keep their state in memory, on loopback. Anyone may sign in under any name, and then owns
//! the tenant of that name. The example `sandbox`, the tests and the benchmark use them.
//! This crate promises no stable API.

#![allow(clippy::disallowed_methods, reason = "the stand-ins are servers")]

mod client;
mod heartwood;
mod services;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use tokio::net::TcpListener;

pub use self::client::{Client, Consent, REDIRECT_URI, Session, VERIFIER, parameter};

const CLIENT_SECRET: &str = "sandbox-client-secret";
const SERVICES: [&str; 7] = [
    "heartwood",
    "lattice",
    "bloom",
    "amber",
    "rings",
    "meadow",
    "scout",
];

/// The stand-ins, which serve until their runtime ends.
#[derive(Clone, Debug)]
pub struct Grove {
    url: String,
    world: Arc<Mutex<World>>,
}

/// All that the stand-ins know. Tests may look at it and change it.
#[derive(Debug, Default)]
pub struct World {
    /// The services that answer 503, such as `rings`.
    pub down: HashSet<&'static str>,
    /// How long Heartwood's access tokens last, in place of an hour.
    pub token_seconds: Option<u32>,
    /// A user's tenants, in place of the one of their name.
    pub tenants: HashMap<String, Vec<String>>,
    /// The user of each access token.
    pub access_tokens: HashMap<String, String>,
    /// The user of each refresh token that is still unused.
    pub refresh_tokens: HashMap<String, String>,
    /// How many requests the six services have had from users.
    pub requests: usize,
    /// The events that Rings has taken, repeats included.
    pub events: Vec<Value>,
    /// The user and the challenge of each code.
    codes: HashMap<String, (String, String)>,
    /// Lists of records, by kind and owner.
    records: HashMap<(&'static str, String), Vec<Value>>,
    files: HashMap<String, Vec<u8>>,
}

impl Grove {
    /// Starts them on a free port.
    pub async fn start() -> std::io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let grove = Self {
            url: format!("http://{}", listener.local_addr()?),
            world: Arc::default(),
        };
        let outages = async |State(grove): State<Self>, request: Request, next: Next| {
            let service = request.uri().path().split('/').nth(1).unwrap_or_default();
            if grove.world().down.contains(service) {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            }
            next.run(request).await
        };
        let router = Router::new()
            .nest("/heartwood/oauth", heartwood::routes())
            .merge(services::routes())
            .layer(from_fn_with_state(grove.clone(), outages))
            .with_state(grove.clone());
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(grove)
    }

    /// The environment that points mycelium here.
    pub fn variables(&self) -> HashMap<String, String> {
        let url = |name: &str| {
            (
                format!("{}_URL", name.to_uppercase()),
                format!("{}/{name}", self.url),
            )
        };
        let client = [
            ("HEARTWOOD_CLIENT_ID", "mycelium"),
            ("HEARTWOOD_CLIENT_SECRET", CLIENT_SECRET),
        ];
        let client = client.map(|(name, value)| (name.to_owned(), value.to_owned()));
        SERVICES.map(url).into_iter().chain(client).collect()
    }

    /// Locks the state.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    fn tenants_of(&self, user: &str) -> Vec<String> {
        self.tenants
            .get(user)
            .cloned()
            .unwrap_or_else(|| vec![user.to_owned()])
    }

    fn bearer(&self, headers: &axum::http::HeaderMap) -> Option<String> {
        let token = headers
            .get("authorization")?
            .to_str()
            .ok()?
            .strip_prefix("Bearer ")?;
        self.access_tokens.get(token).cloned()
    }
}

fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

fn s256(verifier: &str) -> String {
    BASE64.encode(digest(&SHA256, verifier.as_bytes()))
}
