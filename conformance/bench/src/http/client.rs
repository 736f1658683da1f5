//! The driver: one thread, with one call in flight on each connection.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// So that a lost reply cannot hang the run.
const PATIENCE: Duration = Duration::from_secs(60);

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
    stream: BufReader<TcpStream>,
    head: String,
    last_id: u64,
}

impl Connection {
    async fn open(address: SocketAddr, number: usize) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream: BufReader::new(stream),
            head: format!(
                "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
                 accept: application/json, text/event-stream\r\nmcp-protocol-version: 2025-11-25"
            ),
            // No two connections use the same id, so a reply that strays is noticed.
            last_id: number as u64 * 1_000_000_000,
        })
    }

    async fn call(&mut self) -> Result<()> {
        self.last_id += 1;
        let (id, text) = (self.last_id, format!("call {}", self.last_id));
        let params = format!(r#"{{"name":"echo","arguments":{{"text":"{text}"}}}}"#);
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
        let request = format!(
            "{}\r\ncontent-length: {}\r\n\r\n{body}",
            self.head,
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await?;

        let body = self.read_body().await?;
        let is_echo = |reply: Reply| reply.id == id && reply.result.content[0].text == text;
        let is_right = serde_json::from_slice(&body).is_ok_and(is_echo);
        ensure!(
            is_right,
            "wrong reply to {id}: {}",
            String::from_utf8_lossy(&body)
        );
        Ok(())
    }

    async fn read_body(&mut self) -> Result<Vec<u8>> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(
                self.stream.read_line(&mut head).await? > 0,
                "the connection closed"
            );
        }
        ensure!(head.starts_with("HTTP/1.1 200"), "refused: {head}");
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.context("the reply is not plain JSON")?.parse()?];
        self.stream.read_exact(&mut body).await?;
        Ok(body)
    }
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
