//! The HTTP suite: an echo tool over Streamable HTTP on loopback.

mod baseline;
mod client;

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub(crate) use self::baseline::Baseline;
use crate::memory::megabytes;
use crate::ours::Home;
use crate::spread::Spread;
use crate::targets::{Target, Targets};

const ROUNDS: usize = 9;
const CONNECTIONS: usize = 32;
const WARM_UP: Duration = Duration::from_millis(200);
const FLOOD: Duration = Duration::from_millis(800);
const IDLE_SOCKETS: usize = 300;
const LARGE_MESSAGE_BYTES: usize = 15_000_000;
pub(crate) const OPEN_WEBSOCKET: &str = "GET /mcp HTTP/1.1\r\nconnection: upgrade\r\n\
    upgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: YWNvcm4gYWNvcm4gb2FrIQ==";

pub(crate) fn run(targets: &mut Targets) -> Result<()> {
    let mut ours = Vec::new();
    let baselines = Baseline::value_variants().iter();
    let mut rivals = Vec::from_iter(baselines.map(|baseline| (*baseline, Vec::new())));
    // Taking turns spreads the machine's slow spells over all contestants.
    for round in 1..=ROUNDS {
        eprintln!("http: round {round} of {ROUNDS}");
        for (baseline, rates) in &mut rivals {
            rates.push(measure(baseline.command()?).context(baseline.label())?);
        }
        ours.push(rate("grove-fixture").context("grove-fixture")?);
    }

    let thousands = |rates: &[f64]| Spread::of(rates.iter().map(|rate| rate / 1e3));
    println!("\n| HTTP server | Thousand calls/s | grove-fixture against it |");
    println!("|---|--:|--:|");
    for (baseline, rates) in &rivals {
        let ratio = Spread::of(ours.iter().zip(rates).map(|(ours, theirs)| ours / theirs));
        println!(
            "| {} | {:.1} | {ratio:.2} |",
            baseline.label(),
            thousands(rates)
        );
        if matches!(baseline, Baseline::Rmcp) {
            let measure = "HTTP rate, as a multiple of rmcp's with JSON replies";
            targets.add(measure, ratio, 2, Target::AtLeast(2.0));
        }
    }
    println!("| grove-fixture | {:.1} | |", thousands(&ours));
    Ok(())
}

pub(crate) fn rate(fixture: &str) -> Result<f64> {
    let home = Home::new()?;
    let mut command = home.command(fixture)?;
    command.arg("--http=127.0.0.1:0");
    let rate = measure(command)?;
    home.check_audit_log()?;
    Ok(rate)
}

/// Calls a second, from a fresh process.
fn measure(command: Command) -> Result<f64> {
    let (_server, address) = start(command)?;
    client::rate(address, CONNECTIONS, WARM_UP, FLOOD)
}

/// Resident megabytes, once each of many WebSockets has sent one large message and gone idle.
pub(crate) fn size_with_idle_sockets() -> Result<f64> {
    let home = Home::new()?;
    let mut command = home.command("grove-fixture")?;
    command.arg("--http=127.0.0.1:0");
    let (server, address) = start(command)?;
    let message = " ".repeat(LARGE_MESSAGE_BYTES) + r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let header = [
        &[0x81, 0xff][..],
        &(message.len() as u64).to_be_bytes(),
        &[0; 4],
    ]
    .concat();
    let mut held = Vec::new();
    for _ in 0..IDLE_SOCKETS {
        let mut socket = BufReader::new(TcpStream::connect(address)?);
        write!(
            socket.get_mut(),
            "{OPEN_WEBSOCKET}\r\nhost: localhost\r\n\r\n"
        )?;
        while socket.read_line(&mut String::new())? > "\r\n".len() {}
        socket.get_mut().write_all(&header)?;
        socket.get_mut().write_all(message.as_bytes())?;
        let mut reply = Vec::new();
        socket.read_until(b'}', &mut reply)?;
        ensure!(
            reply.ends_with(br#""result":{}"#),
            "a ping was not answered"
        );
        held.push(socket);
    }
    megabytes(server.0.id(), "VmRSS")
}

/// Starts a server that announces its URL on standard error.
fn start(mut command: Command) -> Result<(Running, SocketAddr)> {
    let child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut server = Running(child.with_context(|| format!("cannot start {command:?}"))?);
    let mut log = BufReader::new(server.0.stderr.as_mut().context("no standard error")?);
    let mut line = String::new();
    log.read_line(&mut line)?;
    let address = line
        .split('/')
        .nth(2)
        .and_then(|address| address.parse().ok());
    let address = address.with_context(|| format!("the server said: {line}"))?;
    Ok((server, address))
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
