//! The stdio suite: an echo tool, over pipes and over sockets.

mod client;
mod process;
mod report;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub(crate) use self::client::Client;
pub(crate) use self::process::Link;
use crate::baseline::Baseline;
use crate::spread::Spread;

const ROUNDS: usize = 9;
const IN_FLIGHT: usize = 64;
const WARM_UP: Duration = Duration::from_millis(100);
const FLOOD: Duration = Duration::from_millis(700);
const SINGLE_CALLS: usize = 1_000;

pub(crate) fn run() -> Result<()> {
    let baselines = Baseline::value_variants().iter().copied();
    let servers = baselines.map(Server::Baseline).chain([Server::Fixture]);
    let mut contestants: Vec<_> = servers
        .flat_map(|server| [Link::Pipes, Link::Sockets].map(|link| Contestant::new(server, link)))
        .collect();

    // Taking turns spreads the machine's slow spells over all contestants.
    for round in 1..=ROUNDS {
        eprintln!("stdio: round {round} of {ROUNDS}");
        for Contestant {
            server,
            link,
            samples,
        } in &mut contestants
        {
            let sample = measure(*server, *link);
            samples.push(sample.with_context(|| format!("{} over {link}", server.label()))?);
        }
    }
    report::print(&contestants)
}

struct Contestant {
    server: Server,
    link: Link,
    /// One for each round.
    samples: Vec<Sample>,
}

impl Contestant {
    fn new(server: Server, link: Link) -> Self {
        Self {
            server,
            link,
            samples: Vec::new(),
        }
    }

    fn spread(&self, measure: impl Fn(&Sample) -> f64) -> Spread {
        Spread::of(self.samples.iter().map(measure))
    }
}

struct Sample {
    calls_per_second: f64,
    latency_micros: f64,
    start_millis: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Baseline(Baseline),
    Fixture,
}

impl Server {
    fn label(self) -> &'static str {
        match self {
            Self::Baseline(baseline) => baseline.label(),
            Self::Fixture => "grove-fixture",
        }
    }

    fn command(self, scratch: &Path) -> Result<Command> {
        match self {
            Self::Baseline(baseline) => baseline.command(),
            Self::Fixture => {
                let mut command = Command::new(env::current_exe()?.with_file_name("grove-fixture"));
                command.arg("--audit-log").arg(scratch.join("audit.jsonl"));
                Ok(command)
            }
        }
    }
}

/// Takes every measure once, in a fresh process.
fn measure(server: Server, link: Link) -> Result<Sample> {
    let scratch = tempfile::tempdir()?;
    let command = server.command(scratch.path())?;

    let started = Instant::now();
    let mut client = Client::start(command, link)?;
    let start_millis = started.elapsed().as_secs_f64() * 1e3;

    client.flood(IN_FLIGHT, WARM_UP)?;
    let calls_per_second = client.flood(IN_FLIGHT, FLOOD)?;
    let latencies = (0..SINGLE_CALLS).map(|_| Ok(client.call()?.as_secs_f64() * 1e6));
    let latency_micros = Spread::of(latencies.collect::<Result<Vec<_>>>()?).median;
    client.finish()?;

    if server == Server::Fixture {
        ensure!(bytes_in(scratch.path())? > 0, "the audit log is empty");
    }
    Ok(Sample {
        calls_per_second,
        latency_micros,
        start_millis,
    })
}

/// Counts the whole folder, since the audit log may just have been rotated.
fn bytes_in(folder: &Path) -> Result<u64> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.metadata()?.len()))
        .sum()
}
