//! Keeps one server connected, and its list of tools current.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use grove_mcp::{Client, RemoteTool, Result, ResultGuard, ToolSpec};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::launch::{self, Stderr};
use super::tiers::Tiers;
use crate::config::McpServer;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A server that has run this long is restarted promptly again.
const STEADY: Duration = Duration::from_secs(30);
/// Keeps a server that announces a change with every list from causing a busy loop.
const BETWEEN_LISTS: Duration = Duration::from_millis(100);

pub(super) struct Supervisor {
    pub(super) name: String,
    server: McpServer,
    tiers: Tiers,
    state: watch::Sender<State>,
}

#[derive(Clone)]
pub(super) enum State {
    Starting,
    /// This outlasts the connection until a restart has been tried, so that the list stays steady.
    Up {
        client: Client,
        tools: Vec<ToolSpec>,
    },
    Down,
}

impl State {
    pub(super) fn is_restarting(&self) -> bool {
        matches!(self, Self::Up { client, .. } if client.closed().now_or_never().is_some())
    }
}

impl Supervisor {
    pub(super) fn new(name: &str, server: &McpServer) -> Self {
        Self {
            name: name.to_owned(),
            server: server.clone(),
            tiers: Tiers::new(name, server),
            state: watch::Sender::new(State::Starting),
        }
    }

    pub(super) fn watch(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    pub(super) async fn run(self: Arc<Self>) {
        let (name, mut pause) = (&self.name, FIRST_PAUSE);
        loop {
            let mut stderr = Stderr::default();
            match self.start(&mut stderr).await {
                Ok(client) => {
                    let since = Instant::now();
                    tokio::select! {
                        biased;
                        () = client.closed() => {}
                        () = self.follow_changes(&client) => {}
                    }
                    // Its successor may need a lock or a port that it holds.
                    client.close().await;
                    if since.elapsed() >= STEADY {
                        pause = FIRST_PAUSE;
                    }
                    let words = stderr.last_words().await;
                    tracing::warn!("`{name}` has gone, and restarts in {pause:?}{words}");
                }
                Err(error) => {
                    let words = stderr.last_words().await;
                    tracing::warn!("`{name}` is left out, for {pause:?} at least: {error}{words}");
                    self.state.send_replace(State::Down);
                }
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn start(&self, stderr: &mut Stderr) -> Result<Client> {
        let client = launch::prepare(&self.name, &self.server, stderr)?;
        let client = client.connect().await?;
        let tools = client.tools().await?;
        for glob in self.tiers.unused(&tools) {
            tracing::warn!(
                "`{}` has no tool that `{glob}` in its `tiers` matches",
                self.name
            );
        }
        self.publish(&client, &tools);
        Ok(client)
    }

    async fn follow_changes(&self, client: &Client) {
        loop {
            client.tools_changed().await;
            let mut pause = FIRST_PAUSE;
            loop {
                match client.tools().await {
                    Ok(tools) => break self.publish(client, &tools),
                    Err(error) => tracing::warn!("`{}` keeps its old list: {error}", self.name),
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            sleep(BETWEEN_LISTS).await;
        }
    }

    fn publish(&self, client: &Client, tools: &[RemoteTool]) {
        self.state.send_replace(State::Up {
            client: client.clone(),
            tools: tools.iter().map(|tool| self.spec(tool)).collect(),
        });
    }

    /// Results are not redacted, since any of them may be a file that gets written back.
    fn spec(&self, tool: &RemoteTool) -> ToolSpec {
        let spec = tool.to_spec(self.tiers.of(tool)).verbatim();
        let spec = spec.with_timeout(self.server.timeout);
        match self.server.max_result_bytes {
            Some(bytes) => spec.with_result_guard(ResultGuard::new(bytes)),
            None => spec,
        }
    }
}
