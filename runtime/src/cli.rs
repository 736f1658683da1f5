//! The command line that every server inherits.

mod commands;
mod logging;
mod options;

use std::process::ExitCode;

use clap::{Args, Command, FromArgMatches};

use self::commands::Subcommand;
use self::options::Options;
use crate::transport::stdio::Streams;
use crate::{Error, Result, ServerBuilder};

/// The exit status when the server cannot start. clap uses the same for a usage error.
const CANNOT_RUN: u8 = 2;

/// The flags of a server that has none of its own, for [`ServerBuilder::run_with`].
#[derive(Debug, Args)]
#[non_exhaustive]
pub struct NoFlags {}

#[derive(Args)]
struct CommandLine {
    #[command(flatten)]
    options: Options,
    #[command(subcommand)]
    subcommand: Option<Subcommand>,
}

impl ServerBuilder {
    /// Reads the command line and does what it says. With no arguments, that is to serve stdio.
    ///
    /// Return this from an ordinary `fn main`. It starts its own single-threaded runtime, so a
    /// tool that computes or blocks for long should use `tokio::task::spawn_blocking`.
    pub fn run(self) -> ExitCode {
        self.run_with(async |builder, _: NoFlags| Ok(builder))
    }

    /// Like [`run`](Self::run), for a server that has flags of its own or whose set-up is async or
    /// can fail. `Flags` derives `clap::Args`.
    ///
    /// ```no_run
    /// # use grove_mcp::{NoFlags, Server};
    /// struct Notes(String);
    ///
    /// Server::builder("notes", "1.0.0").run_with(async |builder, _: NoFlags| {
    ///     let notes = Notes(std::fs::read_to_string("notes.txt")?);
    ///     Ok(builder.state(notes))
    /// });
    /// ```
    pub fn run_with<Flags: Args>(
        self,
        set_up: impl AsyncFnOnce(Self, Flags) -> Result<Self>,
    ) -> ExitCode {
        let command = self.command::<Flags>();
        let matches = command.clone().get_matches();
        let line = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let flags = Flags::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

        let secrets = self.secrets();
        logging::init(secrets.clone());
        let set_up = async || set_up(self, flags).await;
        run_to_end(line, command, set_up).unwrap_or_else(|error| {
            let parts = [Some(error.to_string()), error.causes()];
            let problem = Vec::from_iter(parts.into_iter().flatten()).join(": ");
            let advice = error
                .hint()
                .map(|hint| format!("\n{hint}"))
                .unwrap_or_default();
            eprintln!("error: {}", secrets.redact(&(problem + &advice)));
            CANNOT_RUN.into()
        })
    }

    fn command<Flags: Args>(&self) -> Command {
        let program = std::env::args_os().next().map(std::path::PathBuf::from);
        let program = program.as_ref().and_then(|path| path.file_name()?.to_str());
        let name = &self.identity.name;
        let command = Flags::augment_args(Command::new(program.unwrap_or(name).to_owned()));
        CommandLine::augment_args(command)
            // So that a flag may stand before or after the subcommand.
            .mut_args(|arg| {
                let global = !arg.is_required_set() && !arg.is_positional();
                arg.global(global)
            })
            .version(self.identity.version.clone())
            .about(format!(
                "{name}, an MCP server. With no command, it serves on stdin and stdout."
            ))
            .long_about(None)
    }
}

fn run_to_end(
    line: CommandLine,
    command: Command,
    set_up: impl AsyncFnOnce() -> Result<ServerBuilder>,
) -> Result<ExitCode> {
    if tokio::runtime::Handle::try_current().is_ok() {
        return Err(
            Error::assembly("`run` starts its own runtime, and one is running already")
                .with_hint("Remove `#[tokio::main]`. For async set-up, use `run_with`."),
        );
    }
    let streams = Streams::claim()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let status = runtime.block_on(commands::run(line, command, streams, set_up));
    // A read from a terminal cannot be interrupted, and may not hold up the exit.
    runtime.shutdown_background();
    status
}
