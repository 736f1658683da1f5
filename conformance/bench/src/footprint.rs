//! The memory suite: at rest, after many calls, and under clients that send more than they may.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::memory::megabytes;
use crate::ours::Home;
use crate::spread::Spread;
use crate::stdio::{Client, IN_FLIGHT, Link};
use crate::targets::{Target, Targets};

const ROUNDS: usize = 3;
const EARLY_CALLS: u32 = 100_000;
const ALL_CALLS: u32 = 1_000_000;
/// The server's limit on calls in flight.
const SLOTS: usize = 1024;
const REFUSED_CALLS: usize = 10_000;
const ORDINARY: Target = Target::AtMost(20.0);
const FLOODED: Target = Target::AtMost(64.0);

/// Each in megabytes.
struct Round {
    real_idle: f64,
    idle: f64,
    early: f64,
    late: f64,
    unread_peak: f64,
    flooded_peak: f64,
    idle_sockets: f64,
}

pub(crate) fn run(targets: &mut Targets) -> Result<()> {
    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        eprintln!("memory: round {round} of {ROUNDS}");
        let [idle, early, late] = with_fixture(over_many_calls)?;
        rounds.push(Round {
            real_idle: real_server_idle()?,
            idle,
            early,
            late,
            unread_peak: with_fixture(peak_while_unread)?,
            flooded_peak: with_fixture(peak_while_flooded)?,
            idle_sockets: crate::http::size_with_idle_sockets()?,
        });
    }
    let mut row = |measure: &str, target, figure: fn(&Round) -> f64| {
        let figure = Spread::of(rounds.iter().map(figure));
        targets.add(&format!("Memory {measure}, MB"), figure, 1, target);
    };
    row("when idle, `grove-mcp-serve`", ORDINARY, |it| it.real_idle);
    row("when idle", ORDINARY, |it| it.idle);
    row("after a million calls", ORDINARY, |it| it.late);
    row("gained over the last 900,000", Target::AtMost(1.0), |it| {
        it.late - it.early
    });
    row(
        "at its peak, with a client that does not read",
        FLOODED,
        |it| it.unread_peak,
    );
    row("at its peak, under a flood of slow calls", FLOODED, |it| {
        it.flooded_peak
    });
    row(
        "with 300 idle WebSockets that have each sent 15 MB",
        FLOODED,
        |it| it.idle_sockets,
    );
    Ok(())
}

fn real_server_idle() -> Result<f64> {
    let home = Home::new()?;
    let mut client = Client::open(home.command("grove-mcp-serve")?, Link::Pipes)?;
    client.list_with("grove_context")?;
    let size = megabytes(client.process_id(), "VmRSS");
    client.finish().and(size)
}

fn with_fixture<T>(measure: fn(&mut Client) -> Result<T>) -> Result<T> {
    let home = Home::new()?;
    let mut client = Client::start(home.command("grove-fixture")?, Link::Sockets)?;
    let measured = measure(&mut client)?;
    client.finish()?;
    home.check_audit_log()?;
    Ok(measured)
}

fn over_many_calls(client: &mut Client) -> Result<[f64; 3]> {
    let mut after = |calls| {
        client.flood_until(IN_FLIGHT, calls, Duration::MAX)?;
        megabytes(client.process_id(), "VmRSS")
    };
    Ok([
        after(0)?,
        after(EARLY_CALLS)?,
        after(ALL_CALLS - EARLY_CALLS)?,
    ])
}

fn peak_while_unread(client: &mut Client) -> Result<f64> {
    client.send_until_held_up(ALL_CALLS)?;
    megabytes(client.process_id(), "VmHWM")
}

fn peak_while_flooded(client: &mut Client) -> Result<f64> {
    let params = json!({"name": "sleep", "arguments": {"ms": 600_000}});
    let ids = Vec::from_iter((0..SLOTS).map(|number| format!("slow {number}")));
    for id in &ids {
        client.send(json!({"id": id, "method": "tools/call", "params": params}))?;
    }
    for _ in 0..REFUSED_CALLS {
        let reply = client.request("tools/call", params.clone())?;
        let text = reply["result"]["content"][0]["text"].as_str();
        let is_refused = text.is_some_and(|text| text.contains(r#""code":"busy""#));
        ensure!(is_refused, "not refused: {reply}");
    }
    for id in &ids {
        client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}))?;
    }
    megabytes(client.process_id(), "VmHWM")
}
