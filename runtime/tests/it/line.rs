//! A client that sends one message at a time, for what happens between requests.
#![cfg(test)]

use std::time::Duration;

use grove_mcp::{Caller, Connection, Server, ServerBuilder, Value, json};
use tokio::time::timeout;

use crate::NoAudit;

/// Only a hang waits this long, however loaded the machine is.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn built(server: ServerBuilder) -> Server {
    server.audit(NoAudit).build().unwrap()
}

pub(crate) struct Line(Connection);

impl Line {
    /// On 2026-07-28, which has no handshake.
    pub(crate) fn stateless(server: &Server, caller: &str) -> Self {
        Self(server.connect(Caller::new(caller)))
    }

    /// On 2025-11-25, after the handshake.
    pub(crate) async fn session(server: &Server, caller: &str) -> Self {
        let line = Self::stateless(server, caller);
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"elicitation": {}},
            "clientInfo": {"name": "test", "version": "0"},
        });
        line.ask(0, "initialize", params).await;
        line.send(json!({"method": "notifications/initialized"}))
            .await;
        line
    }

    pub(crate) async fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.0.receive(message.to_string()).await;
    }

    pub(crate) async fn next(&self) -> Value {
        let message = timeout(PATIENCE, self.0.next_message()).await;
        serde_json::from_str(&message.expect("no message comes").unwrap()).unwrap()
    }

    /// Sends a request, and gives whatever comes next.
    pub(crate) async fn ask(&self, id: usize, method: &str, params: Value) -> Value {
        self.send(json!({"id": id, "method": method, "params": params}))
            .await;
        self.next().await
    }

    /// The reply to a call on 2026-07-28.
    pub(crate) async fn call(&self, tool: &str, mut params: Value) -> Value {
        params["name"] = tool.into();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        self.ask(1, "tools/call", params).await
    }
}
