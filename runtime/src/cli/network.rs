//! `--http`, and the flags that go with it.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use clap::Args;
use tokio::net::TcpListener;

use crate::transport::stop_signal;
use crate::{Caller, Error, Http, Result, ResultExt, Server, StaticTokens};

#[derive(Args)]
#[command(next_help_heading = "Serving on the network")]
pub(super) struct Network {
    /// Serve HTTP, SSE and WebSocket at this address or loopback port, in place of stdio
    #[arg(long, value_name = "ADDR")]
    pub(super) http: Option<String>,
    /// Require a bearer token from this file, whose lines are TOKEN [NAME [SCOPE...]]
    #[arg(long, value_name = "FILE", requires = "http")]
    token_file: Option<PathBuf>,
    /// Listen beyond loopback although no token is required
    #[arg(long, requires = "http")]
    allow_unauthenticated: bool,
    /// Also answer requests that name this host
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Also answer web pages from this origin
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
}

impl Network {
    pub(super) async fn serve(&self, server: Server, address: &str) -> Result<()> {
        let mut http = Http::new(server.clone());
        if let Some(path) = &self.token_file {
            http = http.authenticate(read_tokens(path, &server)?);
        }
        if self.allow_unauthenticated {
            http = http.allow_unauthenticated();
        }
        http = self
            .allow_host
            .iter()
            .fold(http, |http, host| http.allow_host(host));
        http = self
            .allow_origin
            .iter()
            .fold(http, |http, origin| http.allow_origin(origin));

        let listener = match address.trim_start_matches(':').parse() {
            Ok(port) => TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port))).await,
            Err(_) => TcpListener::bind(address).await,
        };
        let listener = listener.or_fail("cannot_listen", format!("Cannot listen on {address}"))?;
        let (address, stop) = (listener.local_addr()?, stop_signal()?);
        // Polled only once the server has agreed to listen there.
        let announced = async {
            eprintln!("Listening on http://{address}/mcp");
            stop.await;
        };
        http.serve_until(listener, announced).await
    }
}

/// A token with no scopes after its name has them all.
fn read_tokens(path: &Path, server: &Server) -> Result<StaticTokens> {
    let message = format!("Cannot read {}", path.display());
    let text = std::fs::read_to_string(path).or_fail("invalid_token_file", message)?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut tokens = None;
    for (line, number) in lines.zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let Some(token) = words.next() else {
            continue;
        };
        let caller = Caller::new(
            words
                .next()
                .map_or_else(|| format!("token-{number}"), str::to_owned),
        );
        let caller = match Vec::from_iter(words) {
            scopes if scopes.is_empty() => caller.with_every_scope(),
            scopes => caller.with_scopes(scopes),
        };
        server.secrets().add(token);
        tokens = Some(
            tokens
                .unwrap_or_else(StaticTokens::default)
                .with(token, caller),
        );
    }
    tokens.ok_or_else(|| {
        Error::new(
            "invalid_token_file",
            format!("{} holds no token", path.display()),
        )
    })
}
