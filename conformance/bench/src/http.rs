//! The HTTP suite: an echo tool over Streamable HTTP on loopback.

mod baseline;
mod client;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

pub(crate) use self::baseline::Baseline;
use crate::ours::Home;
use crate::spread::Spread;
use crate::targets::{Target, Targets};

const ROUNDS: usize = 9;
const CONNECTIONS: usize = 32;
const WARM_UP: Duration = Duration::from_millis(200);
const FLOOD: Duration = Duration::from_millis(800);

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
        ours.push(measure_fixture().context("grove-fixture")?);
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

fn measure_fixture() -> Result<f64> {
    let home = Home::new()?;
    let mut command = home.command("grove-fixture")?;
    command.arg("--http=127.0.0.1:0");
    let rate = measure(command)?;
    home.check_audit_log()?;
    Ok(rate)
}

/// Calls a second, from a fresh process that announces its URL on standard error.
fn measure(mut command: Command) -> Result<f64> {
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
    client::rate(address, CONNECTIONS, WARM_UP, FLOOD)
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
