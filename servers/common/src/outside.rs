//! The ways out of the process that the servers' back ends take, and a stand-in for them all.
//!
//! A fuzzer installs one, so that no generated command runs and no generated address is reached.

use std::io;
use std::net::SocketAddr;
use std::process::{Command, Output};
use std::sync::{Arc, PoisonError, RwLock};

use reqwest::{Request, RequestBuilder, Response};

static STAND_IN: RwLock<Option<Arc<dyn StandIn>>> = RwLock::new(None);

/// Answers in place of other programs, the network and the environment.
pub trait StandIn: Send + Sync {
    /// What a program would have printed.
    fn run(&self, command: &Command) -> Output;

    /// What a service would have answered.
    fn respond(&self, request: &Request) -> Response;

    /// The value of an environment variable.
    fn variable(&self, name: &str) -> Option<String>;
}

/// Replaces the outside for the whole process, from now on. Names then resolve to nothing, and
/// no program that runs until it is stopped can be started.
pub fn replace_with(stand_in: Arc<dyn StandIn>) {
    *STAND_IN.write().unwrap_or_else(PoisonError::into_inner) = Some(stand_in);
}

pub(crate) fn stand_in() -> Option<Arc<dyn StandIn>> {
    let installed = STAND_IN.read().unwrap_or_else(PoisonError::into_inner);
    installed.clone()
}

/// Sends a request.
pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    match stand_in() {
        Some(stand_in) => Ok(stand_in.respond(&request.build()?)),
        None => request.send().await,
    }
}

/// The addresses of a host. An IPv6 address stands in brackets, as in a URL.
pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if stand_in().is_some() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let addresses = tokio::net::lookup_host(format!("{host}:{port}")).await?;
    Ok(addresses.collect())
}

/// A setting from the environment, trimmed. An empty one is not set.
pub fn variable(name: &str) -> Option<String> {
    let value = match stand_in() {
        Some(stand_in) => stand_in.variable(name)?,
        None => std::env::var(name).ok()?,
    };
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
