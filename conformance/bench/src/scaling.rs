//! The scaling suite: what a call costs with many tools, and with large payloads.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::ours::Home;
use crate::spread::Spread;
use crate::stdio::{Client, IN_FLIGHT, Link};
use crate::targets::{Target, Targets};

const ROUNDS: usize = 9;
/// Many short turns, since the difference that matters is less than the machine's drift.
const TURNS: usize = 10;
const TURN: Duration = Duration::from_millis(40);
const PAYLOADS: [(&str, usize); 3] = [("10 KB", 10_000), ("100 KB", 100_000), ("1 MB", 1_000_000)];
const CALLS_PER_PAYLOAD: usize = 21;
const PROSE: &str = "An acorn fell, and \"where?\" asked the jay; it lay 2 paces from the oak.\n";

pub(crate) fn run(targets: &mut Targets) -> Result<()> {
    let (mut costs, mut payloads) = (Vec::new(), Vec::new());
    for round in 1..=ROUNDS {
        eprintln!("scaling: round {round} of {ROUNDS}");
        costs.push(cost_of_many_tools()?);
        payloads.push(payload_millis()?);
    }
    let measure = "A call with 1,000 tools, as a multiple of one with 10";
    targets.add(measure, Spread::of(costs), 2, Target::AtMost(1.1));

    for (index, (size, _)) in PAYLOADS.iter().enumerate() {
        let millis = Spread::of(payloads.iter().map(|round| round[index]));
        targets.add(&format!("A call with {size}, ms"), millis, 2, Target::None);
    }
    for larger in 1..PAYLOADS.len() {
        let (size, smaller) = (PAYLOADS[larger].0, PAYLOADS[larger - 1].0);
        let ratios = payloads.iter().map(|it| it[larger] / it[larger - 1]);
        let measure = format!("A call with {size}, as a multiple of one with {smaller}");
        targets.add(&measure, Spread::of(ratios), 1, Target::AtMost(12.0));
    }
    Ok(())
}

fn cost_of_many_tools() -> Result<f64> {
    let home = Home::new()?;
    let with_tools = |count: usize| {
        let mut command = home.command("grove-fixture")?;
        command.arg(format!("--echoes={count}"));
        let mut client = Client::open(command, Link::Pipes)?;
        let listed = client.list_with("echo")?.tools;
        ensure!(listed == count, "{listed} tools were listed, not {count}");
        client.flood(IN_FLIGHT, TURN)?;
        Ok(client)
    };
    let (mut few, mut many) = (with_tools(10)?, with_tools(1_000)?);
    let turns = (0..TURNS).map(|_| Ok(few.flood(IN_FLIGHT, TURN)? / many.flood(IN_FLIGHT, TURN)?));
    let cost = Spread::of(turns.collect::<Result<Vec<_>>>()?).median;
    few.finish()?;
    many.finish()?;
    home.check_audit_log()?;
    Ok(cost)
}

/// The median time of a call, for each payload.
fn payload_millis() -> Result<[f64; 3]> {
    let home = Home::new()?;
    let mut client = Client::start(home.command("grove-fixture")?, Link::Pipes)?;
    let mut samples = PAYLOADS.map(|_| Vec::new());
    for number in 0..CALLS_PER_PAYLOAD {
        for ((_, bytes), millis) in PAYLOADS.iter().zip(&mut samples) {
            let mut text = format!("{number} {}", PROSE.repeat(bytes.div_ceil(PROSE.len())));
            text.truncate(*bytes);
            let params = json!({"name": "echo", "arguments": {"text": text}});
            let exchange = client.exchange("tools/call", params)?;
            let echoed = &exchange.reply["result"]["content"][0]["text"];
            ensure!(*echoed == text, "bad reply to {bytes} bytes");
            millis.push((exchange.arrived - exchange.sent).as_secs_f64() * 1e3);
        }
    }
    client.finish()?;
    home.check_audit_log()?;
    Ok(samples.map(|millis| Spread::of(millis).median))
}
