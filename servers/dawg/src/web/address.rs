//! Where the server listens, and `server.json`, through which other processes find it.

#![allow(
    clippy::disallowed_methods,
    reason = "this module keeps the socket and server.json"
)]

use std::net::Ipv4Addr;
use std::time::Duration;
use std::{env, fmt, fs, io, process};

use grove_mcp::{Error, Result, Value, json};
use grove_mcp_common::http::{client_builder, read_body};
use grove_mcp_common::outside;
use grove_mcp_common::process::start_detached;
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use url::Url;

use crate::project::Project;
use crate::store::StateFile;

const FILE_NAME: &str = "server.json";
const DEFAULT_PORT: u16 = 6969;
/// How far to count up from a busy port, so that several projects can be served at once.
const SPARE_PORTS: u16 = 50;
const ANSWER_TIME: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 64 << 10;
const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// A port on loopback. It holds no host, so nothing in `server.json` can lead elsewhere.
#[derive(Debug, Clone, Copy)]
pub(super) struct Address {
    port: u16,
}

#[derive(Serialize, Deserialize)]
struct ServerFile {
    url: String,
    pid: u32,
}

/// The `/mcp` URL of the live server of this project, if there is one.
pub(crate) async fn find(project: &Project) -> Option<String> {
    Some(Address::of_live_server(project).await?.url("mcp"))
}

/// What a server says of itself at `/api/identity`.
pub(super) fn identity(project: &Project) -> Value {
    json!({"server": "dawg", "root": project.root().to_string_lossy()})
}

pub(super) async fn listen(
    project: &Project,
    exact: Option<u16>,
) -> Result<(TcpListener, Address)> {
    let first = exact.map_or_else(|| preferred_port(project), Ok)?;
    let last = exact.unwrap_or(first.saturating_add(SPARE_PORTS));
    let mut port = first;
    loop {
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(listener) => {
                let port = listener.local_addr()?.port();
                return Ok((listener, Address { port }));
            }
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && port < last => port += 1,
            Err(error) => {
                let message = format!("Cannot listen on port {port}: {error}");
                return Err(Error::new("cannot_listen", message)
                    .with_hint("Choose another with --port, DAWG_PORT or `serverPort`."));
            }
        }
    }
}

fn preferred_port(project: &Project) -> Result<u16> {
    let variable = env::var_os("DAWG_PORT").unwrap_or_default();
    match variable.to_string_lossy().trim() {
        "" => Ok(project.config()?.server_port.unwrap_or(DEFAULT_PORT)),
        text => text.parse().map_err(|_| {
            let message = format!("DAWG_PORT is {text:?}, which is not a port from 0 to 65535");
            Error::new("invalid_port", message)
        }),
    }
}

impl Address {
    /// Process ids and ports are both reused, so the server is asked whose it is.
    pub(super) async fn of_live_server(project: &Project) -> Option<Self> {
        let file = server_file(project).read();
        let file = file.inspect_err(|error| tracing::warn!("{error}")).ok()??;
        let url = Url::parse(&file.url).ok()?;
        let is_local = matches!(url.host_str()?, "localhost" | "127.0.0.1");
        let port = url.port_or_known_default().filter(|_| is_local)?;
        let address = Self { port };
        (address.ask_identity().await? == identity(project)).then_some(address)
    }

    async fn ask_identity(self) -> Option<Value> {
        let client = client_builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(ANSWER_TIME)
            .build()
            .ok()?;
        let mut response = outside::send(client.get(self.url("api/identity")))
            .await
            .ok()?;
        let (body, _) = read_body(&mut response, MAX_ANSWER_BYTES).await.ok()?;
        serde_json::from_slice(&body).ok()
    }

    pub(super) fn announce(self, project: &Project) -> Result<Announcement> {
        server_file(project).write(&ServerFile {
            url: self.to_string(),
            pid: process::id(),
        })?;
        Ok(Announcement(project.clone()))
    }

    pub(super) fn open_in_browser(self) {
        if let Err(error) = start_detached(OPENER, &self.to_string()) {
            eprintln!("Open that address in a browser; {OPENER} did not start: {error}");
        }
    }

    fn url(self, path: &str) -> String {
        format!("http://{}:{}/{path}", Ipv4Addr::LOCALHOST, self.port)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "http://localhost:{}", self.port)
    }
}

/// Dropping it removes `server.json`, unless another server has written there since.
pub(super) struct Announcement(Project);

impl Drop for Announcement {
    fn drop(&mut self) {
        if matches!(server_file(&self.0).read(), Ok(Some(file)) if file.pid == process::id()) {
            // One that is left behind does no harm: its server does not answer.
            let _ = fs::remove_file(self.0.path(FILE_NAME));
        }
    }
}

fn server_file(project: &Project) -> StateFile<ServerFile> {
    StateFile::new(project.path(FILE_NAME))
}
