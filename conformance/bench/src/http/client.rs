//! The driver: one thread, with one call in flight on each connection.

use std::fmt::Write as _;
use std::io::Write as _;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// So that a lost reply cannot hang the run.
const PATIENCE: Duration = Duration::from_secs(60);
/// A call's text is this and its id.
const TEXT: &str = "call ";

/// Calls a second. Every reply is checked.
#[tokio::main(flavor = "current_thread")]
pub(super) async fn rate(
    address: SocketAddr,
    connections: usize,
    warm_up: Duration,
    length: Duration,
) -> Result<f64> {
    let opening = (0..connections).map(|number| Connection::open(address, number));
    let mut connections = try_join_all(opening).await?;
    flood(&mut connections, warm_up).await?;
    flood(&mut connections, length).await
}

async fn flood(connections: &mut [Connection], length: Duration) -> Result<f64> {
    let started = Instant::now();
    let calling = connections.iter_mut().map(async |connection| {
        let mut calls = 0.0;
        while started.elapsed() < length {
            connection.call().await?;
            calls += 1.0;
        }
        anyhow::Ok(calls)
    });
    let calls = timeout(PATIENCE, try_join_all(calling))
        .await
        .context("a reply is missing")??;
    Ok(calls.iter().sum::<f64>() / started.elapsed().as_secs_f64())
}

struct Connection {
    stream: TcpStream,
    head: String,
    body: String,
    /// The request, and then its response.
    buffer: Vec<u8>,
    last_id: u64,
}

impl Connection {
    async fn open(address: SocketAddr, number: usize) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            body: String::new(),
            buffer: Vec::with_capacity(1024),
            head: format!(
                "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
                 accept: application/json, text/event-stream\r\nmcp-protocol-version: 2025-11-25"
            ),
            // No two connections use the same id, so a reply that strays is noticed.
            last_id: number as u64 * 1_000_000_000,
        })
    }

    /// It shares the cores with the server, so it allocates nothing.
    async fn call(&mut self) -> Result<()> {
        self.last_id += 1;
        let id = self.last_id;
        self.body.clear();
        write!(
            self.body,
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"echo","arguments":{{"text":"{TEXT}{id}"}}}}}}"#
        )?;
        self.buffer.clear();
        let (head, body) = (&self.head, &self.body);
        write!(
            self.buffer,
            "{head}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )?;
        self.stream.write_all(&self.buffer).await?;

        self.buffer.clear();
        let body = loop {
            let read = self.stream.read_buf(&mut self.buffer).await?;
            ensure!(read > 0, "the connection closed");
            if let Some(body) = whole_body(&self.buffer)? {
                break body;
            }
        };
        let is_echo = |reply: Reply| {
            let echoed = reply.result.content[0].text.strip_prefix(TEXT);
            reply.id == id && echoed.is_some_and(|echoed| echoed.parse() == Ok(id))
        };
        let is_right = serde_json::from_str(body).is_ok_and(is_echo);
        ensure!(is_right, "wrong reply to {id}: {body}");
        Ok(())
    }
}

/// The body of a response, once all of it has arrived.
fn whole_body(response: &[u8]) -> Result<Option<&str>> {
    let Some((head, body)) = str::from_utf8(response)?.split_once("\r\n\r\n") else {
        return Ok(None);
    };
    ensure!(head.starts_with("HTTP/1.1 200"), "refused: {head}");
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let length: usize = length.context("the reply is not plain JSON")?.parse()?;
    Ok((body.len() >= length).then_some(body))
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: u64,
    #[serde(borrow)]
    result: Outcome<'a>,
}

#[derive(Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    content: [Block<'a>; 1],
}

#[derive(Deserialize)]
struct Block<'a> {
    text: &'a str,
}
