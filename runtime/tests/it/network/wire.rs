//! A client that sends exactly what it is given, and reads only when told to.

use futures::{SinkExt, StreamExt};
use grove_mcp::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message as Frame;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::site::{Site, soon};

/// A later header replaces an earlier one of its name.
pub(super) type Headers<'a> = &'a [(&'a str, &'a str)];

pub(super) const ADA: (&str, &str) = ("authorization", "Bearer ada");
pub(super) const BOB: (&str, &str) = ("authorization", "Bearer bob");
const UPGRADE: Headers = &[
    ("connection", "upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
    ("sec-websocket-protocol", "mcp"),
];

pub(super) fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub(super) fn initialize() -> Value {
    let client = json!({"name": "test", "version": "0"});
    request(
        "initialize",
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
    )
}

pub(super) fn call(tool: &str) -> Value {
    let arguments = if tool == "slow_write" {
        json!({"confirm": true})
    } else {
        json!({})
    };
    request("tools/call", json!({"name": tool, "arguments": arguments}))
}

/// A call to this tool as 2026-07-28 has it: its headers, and its body.
pub(super) fn stateless(mut call: Value, tool: &str) -> ([(&str, &str); 3], String) {
    call["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", tool),
    ];
    (headers, call.to_string())
}

#[track_caller]
pub(super) fn text(reply: &Value) -> &str {
    let text = reply["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {reply}"))
}

impl Site {
    /// Sends a request, and leaves its response unread.
    pub(super) async fn send(&self, target: &str, headers: Headers<'_>, body: &str) -> TcpStream {
        let request = self.request_text(target, headers, body);
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        soon(stream.write_all(request.as_bytes())).await.unwrap();
        stream
    }

    pub(super) fn request_text(&self, target: &str, headers: Headers<'_>, body: &str) -> String {
        let (host, length) = (self.address.to_string(), body.len().to_string());
        let usual = [
            ("host", host.as_str()),
            ("content-length", &length),
            ("content-type", "application/json"),
            ("accept", "application/json, text/event-stream"),
        ];
        let headers = std::collections::BTreeMap::from_iter(usual.iter().chain(headers).copied());
        let lines = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        format!(
            "{target} HTTP/1.1\r\n{}\r\n{body}",
            String::from_iter(lines)
        )
    }

    pub(super) async fn fetch(&self, target: &str, headers: Headers<'_>, body: &str) -> Response {
        Response::read(self.send(target, headers, body).await).await
    }

    pub(super) async fn post(&self, headers: Headers<'_>, message: Value) -> Response {
        self.fetch("POST /mcp", headers, &message.to_string()).await
    }

    pub(super) async fn session(&self, headers: Headers<'_>) -> String {
        self.post(headers, initialize())
            .await
            .header("mcp-session-id")
            .to_owned()
    }

    pub(super) async fn upgrade(&self, path: &str, headers: Headers<'_>) -> Response {
        self.fetch(&format!("GET {path}"), &[UPGRADE, headers].concat(), "")
            .await
    }

    /// The response at each way into the server, beside the status that means it was let in.
    pub(super) async fn knock(&self, headers: Headers<'_>) -> [(Response, u16); 7] {
        [
            (self.post(headers, initialize()).await, 200),
            (self.fetch("GET /mcp", headers, "").await, 405),
            (self.fetch("DELETE /mcp", headers, "").await, 405),
            (self.fetch("GET /sse", headers, "").await, 200),
            (self.fetch("POST /messages", headers, "{}").await, 404),
            (self.upgrade("/ws", headers).await, 101),
            (self.upgrade("/mcp", headers).await, 101),
        ]
    }

    /// An HTTP+SSE stream after its handshake, and the target of its messages.
    pub(super) async fn sse(&self, headers: Headers<'_>) -> (Response, String) {
        let mut stream = self.fetch("GET /sse", headers, "").await;
        let target = format!("POST {}", stream.data().await);
        self.fetch(&target, headers, &initialize().to_string())
            .await;
        assert!(stream.event().await["result"].is_object());
        (stream, target)
    }

    /// A WebSocket after its handshake.
    pub(super) async fn socket(&self, headers: Headers<'_>) -> Socket {
        let response = self.upgrade("/ws", headers).await;
        assert_eq!(response.header("sec-websocket-protocol"), "mcp");
        let mut socket =
            Socket(WebSocketStream::from_raw_socket(response.stream, Role::Client, None).await);
        assert!(socket.ask(initialize()).await["result"].is_object());
        socket
    }
}

pub(super) struct Response {
    pub(super) status: u16,
    head: String,
    stream: BufReader<TcpStream>,
}

impl Response {
    pub(super) async fn read(stream: TcpStream) -> Self {
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(
                soon(stream.read_line(&mut head)).await.unwrap(),
                0,
                "no response"
            );
        }
        Self {
            status: head[9..12].parse().unwrap(),
            head,
            stream,
        }
    }

    #[track_caller]
    pub(super) fn header(&self, name: &str) -> &str {
        let value = self
            .head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in {}", self.head))
    }

    pub(super) async fn json(mut self) -> Value {
        let mut body = vec![0; self.header("content-length").parse().unwrap()];
        soon(self.stream.read_exact(&mut body)).await.unwrap();
        serde_json::from_slice(&body).unwrap()
    }

    pub(super) async fn assert_refused(self, status: u16, cause: &str) {
        assert_eq!(self.status, status, "{}", self.head);
        let reply = self.json().await;
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
    }

    pub(super) async fn event(&mut self) -> Value {
        serde_json::from_str(&self.data().await).unwrap()
    }

    /// The rest of the next line that starts so. The server never splits a line between chunks.
    pub(super) async fn line_after(&mut self, start: &str) -> String {
        let mut lines = (&mut self.stream).lines();
        soon(async {
            loop {
                let line = lines
                    .next_line()
                    .await
                    .unwrap()
                    .expect("the stream has ended");
                if let Some(rest) = line.strip_prefix(start) {
                    return rest.to_owned();
                }
            }
        })
        .await
    }

    /// The rest of a stream, once it has ended.
    pub(super) async fn rest(mut self) -> String {
        let mut text = String::new();
        while !text.ends_with("\r\n0\r\n\r\n") {
            assert_ne!(soon(self.stream.read_line(&mut text)).await.unwrap(), 0);
        }
        text
    }

    async fn data(&mut self) -> String {
        self.line_after("data: ").await
    }
}

pub(super) struct Socket(pub(super) WebSocketStream<BufReader<TcpStream>>);

impl Socket {
    pub(super) async fn send(&mut self, message: Value) {
        self.0.send(Frame::text(message.to_string())).await.unwrap();
    }

    pub(super) async fn frame(&mut self) -> Frame {
        soon(self.0.next()).await.unwrap().unwrap()
    }

    pub(super) async fn receive(&mut self) -> Value {
        loop {
            match self.frame().await {
                Frame::Ping(_) => {}
                frame => return serde_json::from_slice(&frame.into_data()).unwrap(),
            }
        }
    }

    pub(super) async fn ask(&mut self, message: Value) -> Value {
        self.send(message).await;
        self.receive().await
    }

    pub(super) async fn close_code(&mut self) -> u16 {
        loop {
            match self.frame().await {
                Frame::Close(Some(farewell)) => return farewell.code.into(),
                Frame::Ping(_) => {}
                other => panic!("the socket is open: {other:?}"),
            }
        }
    }
}
