//! What `config` prints for a server that its client starts.

use clap::{Arg, Command, ValueHint};
use serde_json::{Value, json};

use super::environment;
use crate::Result;

/// This program, with the flags and variables that it was given.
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
        let Some(arg) = named(command, flag).filter(|arg| takes_path(arg)) else {
            continue;
        };
        match inline {
            Some(path) => flags[index] = format!("{flag}={}", absolute(arg, path)?),
            None => {
                if let Some(path) = flags.get_mut(index + 1) {
                    *path = absolute(arg, path)?;
                }
            }
        }
    }
    flags.splice(..0, serving_command.map(str::to_owned));
    let program = std::env::current_exe()?;
    let mut settings = json!({"command": program.to_string_lossy(), "args": flags});
    let variables = environment::settings(command, serving_command)?;
    if !variables.is_empty() {
        settings["env"] = variables.into();
    }
    Ok(settings)
}

fn named<'a>(command: &'a Command, flag: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| {
        (arg.get_long()).is_some_and(|long| flag == format!("--{long}"))
            || (arg.get_short()).is_some_and(|short| flag == format!("-{short}"))
    })
}

pub(super) fn takes_path(arg: &Arg) -> bool {
    matches!(
        arg.get_value_hint(),
        ValueHint::AnyPath | ValueHint::FilePath | ValueHint::DirPath
    )
}

/// The argument's path, or each in its list, made absolute.
pub(super) fn absolute(arg: &Arg, value: &str) -> Result<String> {
    let delimiter = arg.get_value_delimiter();
    let paths = value.split(|it| Some(it) == delimiter).map(|path| {
        // Programs take these where they take a path, and mean no file by them.
        if matches!(path, "" | "-" | ":memory:") || path.contains("://") {
            return Ok(path.to_owned());
        }
        Ok(std::path::absolute(path)?.display().to_string())
    });
    let paths = paths.collect::<Result<Vec<_>>>()?;
    Ok(paths.join(&String::from_iter(delimiter)))
}
