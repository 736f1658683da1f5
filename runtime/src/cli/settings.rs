//! What `config` prints for a server that its client starts.

use std::path::absolute;

use clap::{Command, ValueHint};
use serde_json::{Value, json};

use crate::Result;

/// This program, with the flags that it was given.
pub(super) fn for_command(command: &Command, serving_command: Option<&str>) -> Result<Value> {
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
    Ok(json!({"command": program.to_string_lossy(), "args": flags}))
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
