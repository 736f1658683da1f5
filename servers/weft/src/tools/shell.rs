//! Commands.

use std::time::Duration;

use grove_mcp::prelude::*;
use tokio::sync::Semaphore;

pub use crate::shell::Exit;
use crate::shell::Shell;

const MAX_SPAWNED: usize = 5;

pub(super) fn toolset() -> Toolset {
    Toolset::new()
        .state(SpawnSlots(Semaphore::new(MAX_SPAWNED)))
        .tool::<exec_shell>()
        .tool::<spawn>()
}

/// Run a POSIX sh command line in the workspace, and return its exit code and output.
///
/// Every command in the line has to pass the command policy. Background jobs end with the line.
#[grove_tool(tier = "write", destructive, verbatim, timeout = "61m")]
pub async fn exec_shell(
    shell: &Shell,
    permit: &WritePermit,
    context: &Context,
    /// The command line.
    command: String,
    /// Seconds until it is stopped, 300 at most. By default 30, or the operator's setting.
    #[arg(min = 0, max = 300, clamp)]
    timeout: Option<f64>,
) -> Result<Exit> {
    let command = shell.check_line(&command).await?;
    let deadline = shell.deadline(timeout, Duration::from_secs(30));
    shell.run(permit, context, command, deadline).await
}

/// Run one program in the workspace, without a shell, and wait for it.
///
/// It has to pass the command policy. Its arguments reach it exactly as they are given.
#[grove_tool(tier = "write", destructive, verbatim, timeout = "61m")]
pub async fn spawn(
    shell: &Shell,
    slots: &SpawnSlots,
    permit: &WritePermit,
    context: &Context,
    /// The program's name or path.
    #[arg(min = 1, max = 1000)]
    command: String,
    /// Its arguments.
    #[arg(default)]
    args: Vec<String>,
    /// What it is run for.
    #[arg(max = 1000)]
    description: Option<String>,
    /// Seconds until it is stopped, 3600 at most. By default 60, or the operator's setting.
    #[arg(min = 0, max = 3600, clamp)]
    timeout: Option<f64>,
) -> Result<Spawned> {
    let checked = shell.check_program(&command, args).await?;
    let _slot = slots.0.try_acquire().map_err(|_| {
        Error::new(
            "busy",
            format!("{MAX_SPAWNED} programs are running already"),
        )
        .with_hint("Try again when one has ended.")
    })?;
    let deadline = shell.deadline(timeout, Duration::from_secs(60));
    Ok(Spawned {
        exit: shell.run(permit, context, checked, deadline).await?,
        command,
        description: description.unwrap_or_else(|| "(no description)".into()),
    })
}

/// Bounds the programs that [`spawn()`] runs at once.
#[derive(Debug)]
pub struct SpawnSlots(Semaphore);

/// How a program ended.
#[grove_type]
#[derive(Debug)]
pub struct Spawned {
    /// Its exit code and output.
    #[serde(flatten)]
    pub exit: Exit,
    /// The program.
    pub command: String,
    /// What it was run for.
    pub description: String,
}
