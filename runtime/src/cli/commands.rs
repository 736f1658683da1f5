//! What each subcommand does.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use async_trait::async_trait;
use clap::Command;
use clap_complete::Shell;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::CommandLine;
use crate::server::Entry;
use crate::transport::stdio::{self, Streams};
use crate::transport::stop_signal;
use crate::{
    AuditRecord, AuditSink, Caller, Context, Error, JsonObject, Result, Server, ServerBuilder,
};

const LISTING_VERSION: u32 = 1;

#[derive(clap::Subcommand)]
pub(super) enum Subcommand {
    /// List every tool, denied ones too, with its tier, rule and scopes
    Tools {
        /// Print JSON, with the schemas
        #[arg(long)]
        json: bool,
    },
    /// Call a tool and print its result. Exits with 1 if it fails or is refused
    Call {
        /// The tool's name
        tool: String,
        /// The arguments, as a JSON object
        #[arg(value_name = "JSON", default_value = "{}", value_parser = json_object)]
        arguments: JsonObject,
    },
    /// Print the snippet for a client's settings, with the flags given here
    Config,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
}

pub(super) async fn run(
    CommandLine {
        options,
        subcommand,
    }: CommandLine,
    mut command: Command,
    mut streams: Streams,
    set_up: impl AsyncFnOnce() -> Result<ServerBuilder>,
) -> Result<ExitCode> {
    let mut status = ExitCode::SUCCESS;
    let text = match subcommand {
        None => return serve(options.build(set_up().await?)?, streams).await,
        Some(Subcommand::Call { tool, arguments }) => {
            let (text, succeeded) =
                call(&options.build(set_up().await?)?, &tool, arguments).await?;
            if !succeeded {
                status = ExitCode::FAILURE;
            }
            text
        }
        Some(Subcommand::Tools { json }) => {
            let server = options.restrict(set_up().await?)?.audit(NoCalls).build()?;
            let entries = server.entries().await;
            if json {
                format!("{:#}", listing(&server, &entries))
            } else {
                table(&entries)
            }
        }
        Some(Subcommand::Config) => format!(
            "{:#}",
            client_settings(&command, options.audit_log.as_deref())?
        ),
        Some(Subcommand::Completions { shell }) => {
            let (name, mut script) = (command.get_name().to_owned(), Vec::new());
            clap_complete::generate(shell, &mut command, name, &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    };
    match writeln!(
        streams.output,
        "{}",
        text.strip_suffix('\n').unwrap_or(&text)
    ) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}

async fn serve(server: Server, streams: Streams) -> Result<ExitCode> {
    let stop = CancellationToken::new();
    let (signal, signalled) = (stop_signal()?, stop.clone());
    tokio::spawn(async move {
        signal.await;
        signalled.cancel();
    });
    // As a task, since waking the runtime's main future costs a system call.
    let served = tokio::spawn(stdio::serve(server.clone(), streams, stop)).await;
    server.flush().await;
    served.map_err(io::Error::from)??;
    Ok(ExitCode::SUCCESS)
}

/// Returns what to print, and whether the call succeeded.
async fn call(server: &Server, tool: &str, arguments: JsonObject) -> Result<(String, bool)> {
    let context = Context::new(Caller::local(), None);
    let (signal, signalled) = (stop_signal()?, context.clone());
    tokio::spawn(async move {
        signal.await;
        signalled.cancel();
    });
    let result = server.call(tool, Ok(arguments), &context).await;
    server.flush().await;

    let output = match result {
        Ok(output) => output,
        Err(error) => return Ok((format!("{:#}", error.to_json()), false)),
    };
    let blocks = output.content().iter().map(|block| match block.as_text() {
        Some(text) => text.to_owned(),
        None => block.to_json().to_string(),
    });
    let text = match output.structured() {
        Some(structured) => format!("{structured:#}"),
        None => Vec::from_iter(blocks).join("\n"),
    };
    Ok((text, !output.is_failure()))
}

fn listing(server: &Server, entries: &[Arc<Entry>]) -> Value {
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

fn table(entries: &[Arc<Entry>]) -> String {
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

fn client_settings(command: &Command, audit_log: Option<&Path>) -> Result<Value> {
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
    let given = flags
        .iter()
        .rposition(|word| word.starts_with("--audit-log"));
    if let Some((index, path)) = given.zip(audit_log) {
        let words = if flags[index].contains('=') {
            index..=index
        } else {
            index..=index + 1
        };
        flags.splice(
            words,
            [format!(
                "--audit-log={}",
                std::path::absolute(path)?.display()
            )],
        );
    }
    let program = std::env::current_exe()?;
    let settings = json!({"command": program.to_string_lossy(), "args": flags});
    Ok(json!({"mcpServers": {command.get_name(): settings}}))
}

fn json_object(text: &str) -> Result<JsonObject, String> {
    serde_json::from_str(text).map_err(|error| format!("this is not a JSON object: {error}"))
}

/// Listing makes no call, so it has no reason to open a log.
struct NoCalls;

#[async_trait]
impl AuditSink for NoCalls {
    async fn record(&self, _: &AuditRecord<'_>) -> Result<()> {
        Err(Error::new("audit_unavailable", "No audit log is open"))
    }
}
