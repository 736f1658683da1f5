//! Serves a workspace, and the servers that the configuration names.

use std::path::PathBuf;
use std::process::ExitCode;

use weft::{Config, Setup, assemble, builder};

/// Files, shell, web and other MCP servers behind one guard.
#[derive(clap::Args)]
struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    /// The configuration file [default: $CLAWFT_CONFIG, ~/.clawft/config.json, ~/.nanobot/config.json]
    #[arg(short, long, value_name = "PATH")]
    config: Option<PathBuf>,
    /// The folder that files and commands are confined to
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Serve on stdin and stdout, as with no command
    McpServer,
}

fn main() -> ExitCode {
    let (line, flags) = builder().command_line::<Flags>();
    line.serving_command("mcp-server").run(async |builder| {
        let setup = Setup {
            workspace: flags.workspace.unwrap_or(".".into()),
            config: Config::default(),
        };
        assemble(builder, setup)
    })
}
