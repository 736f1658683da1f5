//! The suite's results as Markdown.

use anyhow::{Context, Result};

use super::{Contestant, Link, Server};
use crate::baseline::Baseline::{TunedRmcpOneThread, TunedRmcpThreadPool};
use crate::spread::Spread;

/// The least rate of the fixture, as a multiple of tuned rmcp's over pipes.
const TARGETS: [(Link, f64); 2] = [(Link::Pipes, 1.1), (Link::Sockets, 0.9)];

pub(super) fn print(contestants: &[Contestant]) -> Result<()> {
    print_measures(contestants);
    println!();
    print_ratios(contestants)
}

fn print_measures(contestants: &[Contestant]) {
    println!("| Server | Link | Thousand calls/s | Latency, µs | Start to first list, ms |");
    println!("|---|---|--:|--:|--:|");
    for contestant in contestants {
        println!(
            "| {} | {} | {:.1} | {:.0} | {:.1} |",
            contestant.server.label(),
            contestant.link,
            contestant.spread(|sample| sample.calls_per_second / 1e3),
            contestant.spread(|sample| sample.latency_micros),
            contestant.spread(|sample| sample.start_millis),
        );
    }
}

fn print_ratios(contestants: &[Contestant]) -> Result<()> {
    let find = |server, link| {
        let found = contestants
            .iter()
            .find(|it| it.server == server && it.link == link);
        found.context("a contestant did not run")
    };
    let rate = |it: &Contestant| it.spread(|sample| sample.calls_per_second).median;
    let rival = std::cmp::max_by(
        find(Server::Baseline(TunedRmcpOneThread), Link::Pipes)?,
        find(Server::Baseline(TunedRmcpThreadPool), Link::Pipes)?,
        |a, b| rate(a).total_cmp(&rate(b)),
    );

    println!(
        "| grove-fixture over | Rate against \"{}\" over pipes | Target |",
        rival.server.label()
    );
    println!("|---|--:|---|");
    for (link, target) in TARGETS {
        let rounds = find(Server::Fixture, link)?
            .samples
            .iter()
            .zip(&rival.samples);
        let ratio = Spread::of(
            rounds.map(|(ours, theirs)| ours.calls_per_second / theirs.calls_per_second),
        );
        let verdict = if ratio.median >= target {
            "met"
        } else {
            "missed"
        };
        println!("| {link} | {ratio:.2} | at least {target}: {verdict} |");
    }
    Ok(())
}
