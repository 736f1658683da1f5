//! The suite's results as Markdown.

use anyhow::{Context, Result};

use super::{Contestant, Link, Sample, Server};
use crate::baseline::Baseline::{Floor, TunedRmcpOneThread, TunedRmcpThreadPool};
use crate::spread::Spread;
use crate::targets::{Target, Targets};

pub(super) fn print(contestants: &[Contestant]) {
    println!(
        "\n| stdio server | Link | Thousand calls/s | Latency, µs | Start to first list, ms |"
    );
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

pub(super) fn add_targets(contestants: &[Contestant], targets: &mut Targets) -> Result<()> {
    let find = |server, link| {
        let mut all = contestants.iter();
        let found = all.find(|it| it.server == server && it.link == link);
        found.context("a contestant did not run")
    };
    let rate = |sample: &Sample| sample.calls_per_second;
    let latency = |sample: &Sample| sample.latency_micros;

    // For each measure, tuned rmcp is whichever of its runtimes does better over pipes.
    let one = find(Server::Baseline(TunedRmcpOneThread), Link::Pipes)?;
    let pool = find(Server::Baseline(TunedRmcpThreadPool), Link::Pipes)?;
    let one_has_more =
        |measure: fn(&Sample) -> f64| one.spread(measure).median > pool.spread(measure).median;
    let fastest = if one_has_more(rate) { one } else { pool };
    let promptest = if one_has_more(latency) { pool } else { one };

    for link in [Link::Pipes, Link::Sockets] {
        let ours = find(Server::Fixture, link)?;
        let floor = find(Server::Baseline(Floor), link)?;
        for (what, rival, target) in [
            ("tuned rmcp's over pipes", fastest, Target::AtLeast(1.5)),
            ("the floor's", floor, Target::AtLeast(0.5)),
        ] {
            let measure = format!("stdio rate over {link}, as a multiple of {what}");
            targets.add(&measure, ratio(ours, rival, rate), 2, target);
        }
    }
    let ours = find(Server::Fixture, Link::Pipes)?;
    let measure = "Median latency over pipes, as a multiple of tuned rmcp's";
    targets.add(
        measure,
        ratio(ours, promptest, latency),
        2,
        Target::AtMost(1.0),
    );
    Ok(())
}

fn ratio(ours: &Contestant, theirs: &Contestant, measure: fn(&Sample) -> f64) -> Spread {
    let rounds = ours.samples.iter().zip(&theirs.samples);
    Spread::of(rounds.map(|(ours, theirs)| measure(ours) / measure(theirs)))
}
