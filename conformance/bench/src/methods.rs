//! The methods suite: what the requests other than a call cost.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::ours::Home;
use crate::spread::Spread;
use crate::stdio::{Client, Link};
use crate::targets::{Target, Targets};

const ROUNDS: usize = 9;
const REQUESTS: usize = 300;
const TOOLS: usize = 100;

pub(crate) struct Method {
    pub(crate) label: &'static str,
    name: &'static str,
    flags: fn() -> Option<String>,
    params: fn() -> Value,
    is_right: fn(&Value) -> bool,
}

pub(crate) const METHODS: [Method; 2] = [
    Method {
        label: "`resources/read`",
        name: "resources/read",
        flags: || None,
        params: || json!({"uri": "test://static-text"}),
        is_right: |result| result["contents"][0]["text"] == "Fixed text.",
    },
    Method {
        label: "`tools/list` of 100 tools",
        name: "tools/list",
        flags: || Some(format!("--echoes={TOOLS}")),
        params: || json!({}),
        is_right: |result| {
            result["tools"]
                .as_array()
                .is_some_and(|tools| tools.len() == TOOLS)
        },
    },
];

pub(crate) fn run(targets: &mut Targets) -> Result<()> {
    for method in METHODS {
        let rounds = (0..ROUNDS).map(|_| Ok(method.seconds("grove-fixture")? * 1e6));
        let micros = Spread::of(rounds.collect::<Result<Vec<_>>>()?);
        targets.add(&format!("{}, µs", method.label), micros, 0, Target::None);
    }
    Ok(())
}

impl Method {
    /// The median time of one request, in a fresh process.
    pub(crate) fn seconds(&self, fixture: &str) -> Result<f64> {
        let home = Home::new()?;
        let mut command = home.command(fixture)?;
        command.args((self.flags)());
        let mut client = Client::open(command, Link::Pipes)?;
        let times = (0..REQUESTS).map(|_| {
            let exchange = client.exchange(self.name, (self.params)())?;
            ensure!(
                (self.is_right)(&exchange.reply["result"]),
                "bad reply: {}",
                exchange.reply
            );
            Ok((exchange.arrived - exchange.sent).as_secs_f64())
        });
        let median = Spread::of(times.collect::<Result<Vec<_>>>()?).median;
        client.finish().map(|()| median)
    }
}
