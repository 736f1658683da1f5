//! What `tools` and `config` print.

use std::path::absolute;
use std::sync::Arc;

use clap::{Command, ValueHint};
use serde_json::{Value, json};

use crate::server::Entry;
use crate::{Result, Server};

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

pub(super) fn client_settings(command: &Command, serving_command: Option<&str>) -> Result<Value> {
    let words = std::env::args_os().skip(1);
    let mut flags = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    // The word could also be a flag's value. It is the subcommand where the rest has none.
    let is_subcommand = |&index: &usize| {
        let rest = flags
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != index);
        let line = [command.get_name()]
            .into_iter()
            .chain(rest.map(|(_, word)| word.as_str()));
        let matches = command.clone().try_get_matches_from(line);
        flags[index] == "config" && matches.is_ok_and(|matches| matches.subcommand().is_none())
    };
    if let Some(index) = (0..flags.len()).find(is_subcommand) {
        flags.remove(index);
    }
    // A client starts the server in a folder of its own choosing.
    for index in 0..flags.len() {
        let (flag, inline) = flags[index]
            .split_once('=')
            .map_or((&*flags[index], None), |(flag, value)| (flag, Some(value)));
        if !takes_path(command, flag) {
            continue;
        }
        match inline {
            Some(path) => flags[index] = format!("{flag}={}", absolute(path)?.display()),
            None => {
                if let Some(path) = flags.get_mut(index + 1) {
                    *path = absolute(&path)?.display().to_string();
                }
            }
        }
    }
    flags.splice(..0, serving_command.map(str::to_owned));
    let program = std::env::current_exe()?;
    let settings = json!({"command": program.to_string_lossy(), "args": flags});
    Ok(json!({"mcpServers": {command.get_name(): settings}}))
}

fn takes_path(command: &Command, flag: &str) -> bool {
    let mut named = command.get_arguments().filter(|arg| {
        arg.get_long()
            .is_some_and(|long| flag == format!("--{long}"))
            || arg
                .get_short()
                .is_some_and(|short| flag == format!("-{short}"))
    });
    named.any(|arg| {
        matches!(
            arg.get_value_hint(),
            ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath
        )
    })
}
