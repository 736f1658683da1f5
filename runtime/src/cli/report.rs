//! What `tools` prints.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::Server;
use crate::server::Entry;

const LISTING_VERSION: u32 = 1;

pub(super) fn listing(server: &Server, entries: &[Arc<Entry>]) -> Value {
    let tools = entries.iter().map(|entry| {
        let spec = &entry.spec;
        let mut tool = json!({"name": spec.name, "tier": spec.tier, "rule": entry.rule, "scopes": spec.scopes});
        for (key, value) in entry.to_json().as_object_mut().into_iter().flatten() {
            if key != "_meta" {
                tool[key] = value.take();
            }
        }
        tool
    });
    json!({"version": LISTING_VERSION, "server": server.identity().name, "tools": Value::from_iter(tools)})
}

pub(super) fn table(entries: &[Arc<Entry>]) -> String {
    let heading = ["NAME", "TIER", "RULE", "SCOPES", "DESCRIPTION"].map(str::to_owned);
    let rows = entries.iter().map(|entry| {
        let spec = &entry.spec;
        let scopes = if spec.scopes.is_empty() {
            "-".to_owned()
        } else {
            spec.scopes.join(",")
        };
        let summary = spec.description.lines().next().unwrap_or_default();
        [
            spec.name.clone(),
            spec.tier.to_string(),
            entry.rule.to_string(),
            scopes,
            summary.to_owned(),
        ]
    });
    let rows = Vec::from_iter([heading].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths = [0, 1, 2, 3].map(width);
    let lines = rows.iter().map(|[cells @ .., last]| {
        let cells = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "));
        (String::from_iter(cells) + last).trim_end().to_owned()
    });
    Vec::from_iter(lines).join("\n")
}
