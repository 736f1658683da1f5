//! Child processes that cannot hang the server, flood it or read its protocol stream.

mod contained;
mod daemon;
mod group;
mod job;
mod lines;
mod mark;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use grove_mcp::{Error, Result};
use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

pub use contained::{Capture, Excerpt};
pub use daemon::Daemon;
pub use lines::Lines;

use self::group::Group;
use self::mark::Mark;
use crate::code;
use crate::outside;

/// The variable by which a descendant is known once it has left the process group.
const RUN_VARIABLE: &str = "GROVE_RUN";

const DEFAULT_STDOUT_LIMIT: usize = 64 << 20;
const TAIL_LIMIT: usize = 8 << 10;

/// How long a group has between SIGTERM and SIGKILL. git removes its lock files in that time.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// How long output is awaited after the exit, since a background job may hold the pipes for ever.
const DRAIN_GRACE: Duration = Duration::from_secs(1);

/// A program to run, with no shell, no input, a deadline and bounded output.
///
/// The program leads a process group of its own, which is stopped as a whole at the deadline or
/// when the future of [`run`](Self::run) is dropped. On Linux, so are descendants that have left
/// the group. Jobs that a program leaves behind when it exits by itself, such as a credential
/// cache, keep running, except under
/// [`run_contained`](Self::run_contained).
#[derive(Debug)]
#[must_use]
pub struct Process {
    command: Command,
    deadline: Duration,
    stdout_limit: usize,
}

/// What a finished [`Process`] left.
#[derive(Debug)]
#[non_exhaustive]
pub struct Output {
    /// How the program ended.
    pub status: ExitStatus,
    /// The start of standard output.
    pub stdout: Vec<u8>,
    /// Whether there was more standard output than the limit.
    pub truncated: bool,
    /// The last 8 KiB of standard error, trimmed and without colours.
    pub stderr: String,
}

impl Output {
    fn new(mut raw: std::process::Output, stdout_limit: usize) -> Self {
        let truncated = raw.stdout.len() > stdout_limit;
        raw.stdout.truncate(stdout_limit);
        Self {
            status: raw.status,
            stdout: raw.stdout,
            truncated,
            stderr: plain_text(&raw.stderr),
        }
    }

    /// The end of [`stdout`](Self::stdout), in the same form as [`stderr`](Self::stderr).
    pub fn stdout_tail(&self) -> String {
        plain_text(&self.stdout[self.stdout.len().saturating_sub(TAIL_LIMIT)..])
    }
}

/// The last that a program printed, from [`Process::run_logged`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Log {
    /// How the program ended, or `None` if it was stopped at the deadline.
    pub status: Option<ExitStatus>,
    /// The last 8 KiB of standard output, trimmed and without colours.
    pub stdout: String,
    /// The same of standard error.
    pub stderr: String,
}

impl Log {
    fn new(status: Option<ExitStatus>, stdout: &[u8], stderr: &[u8]) -> Self {
        Self {
            status,
            stdout: plain_text(stdout),
            stderr: plain_text(stderr),
        }
    }
}

impl Process {
    /// Prepares `program`, which may run for as long as `deadline`.
    pub fn new(program: impl AsRef<OsStr>, deadline: Duration) -> Self {
        let mut command = Command::new(program);
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .env("GW_AGENT_MODE", "1")
            // git, ssh and gpg would open the terminal itself to ask for a password.
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env_remove("GPG_TTY");
        Self {
            command,
            deadline,
            stdout_limit: DEFAULT_STDOUT_LIMIT,
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets the working directory.
    pub fn current_dir(mut self, dir: &Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Withholds an environment variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Withholds every environment variable but those that are set afterwards.
    pub fn env_clear(mut self) -> Self {
        self.command.env_clear();
        self
    }

    /// Gives the program this file as its input.
    pub(crate) fn stdin(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Keeps this many bytes of standard output instead of 64 MiB.
    pub fn stdout_limit(mut self, bytes: usize) -> Self {
        self.stdout_limit = bytes;
        self
    }

    /// Runs the program to its end. An unsuccessful exit is an [`Output`], not an error.
    pub async fn run(mut self) -> Result<Output> {
        if let Some(output) = self.pretend() {
            return Ok(Output::new(output, self.stdout_limit));
        }
        let (group, stdout_pipe, stderr_pipe) = self.start()?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let reading = async {
            tokio::try_join!(
                // One byte more than the limit shows that there was more.
                read_head(stdout_pipe, &mut stdout, self.stdout_limit + 1),
                read_tail(stderr_pipe, &mut stderr, TAIL_LIMIT),
            )
            .map(drop)
        };
        let Some(status) = group.finish(self.deadline, reading).await? else {
            return Err(self.timeout_error(&stderr));
        };

        let output = std::process::Output {
            status,
            stdout,
            stderr,
        };
        Ok(Output::new(output, self.stdout_limit))
    }

    /// Runs a program whose output is for people, such as a test suite, where the end matters most.
    /// Reaching the deadline is an outcome here, not an error.
    pub async fn run_logged(mut self) -> Result<Log> {
        if let Some(output) = self.pretend() {
            return Ok(Log::new(
                Some(output.status),
                &output.stdout,
                &output.stderr,
            ));
        }
        let (group, stdout_pipe, stderr_pipe) = self.start()?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let reading = async {
            tokio::try_join!(
                read_tail(stdout_pipe, &mut stdout, TAIL_LIMIT),
                read_tail(stderr_pipe, &mut stderr, TAIL_LIMIT),
            )
            .map(drop)
        };
        let status = group.finish(self.deadline, reading).await?;
        Ok(Log::new(status, &stdout, &stderr))
    }

    /// The answer of the outside's stand-in, if there is one. The program must then not start.
    fn pretend(&self) -> Option<std::process::Output> {
        Some(outside::stand_in()?.run(self.command.as_std()))
    }

    fn start(&mut self) -> Result<(Group, ChildStdout, ChildStderr)> {
        let mark = Mark::put_on(&mut self.command, RUN_VARIABLE);
        self.start_marked(mark)
    }

    fn start_marked(&mut self, mark: Mark) -> Result<(Group, ChildStdout, ChildStderr)> {
        let mut child = self.command.spawn().map_err(|e| self.start_error(e))?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let (stdout, stderr) = pipes.expect("`new` asks for both pipes");
        Ok((Group::new(child, mark), stdout, stderr))
    }

    fn start_error(&self, cause: io::Error) -> Error {
        let program = self.command.as_std().get_program().display();
        let error = Error::new(
            "process_not_started",
            format!("Could not start {program}: {cause}"),
        );
        match cause.kind() {
            io::ErrorKind::NotFound => error.with_hint(format!(
                "Check that {program} is on the server's PATH and that its working directory exists."
            )),
            _ => error,
        }
    }

    fn timeout_error(&self, stderr: &[u8]) -> Error {
        let program = self.command.as_std().get_program().display();
        let seconds = self.deadline.as_secs_f64();
        let message = format!(
            "{program} was stopped after {seconds} s\n{}",
            plain_text(stderr)
        );
        Error::new(code::PROCESS_TIMED_OUT, message.trim_end().to_owned())
    }
}

/// Starts a program that has to outlive this process, such as a browser, and forgets it.
pub fn start_detached(program: &str, argument: &str) -> io::Result<()> {
    if outside::stand_in().is_some() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    Command::new(program)
        .arg(argument)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map(drop)
}

/// Waits for a program to end, and reads meanwhile so that a full pipe never blocks it.
async fn wait_while<T>(
    ending: impl Future<Output = io::Result<T>>,
    reading: impl Future<Output = io::Result<()>>,
) -> io::Result<T> {
    let (mut ending, mut reading) = (pin!(ending), pin!(reading));
    tokio::select! {
        read = &mut reading => {
            read?;
            ending.await
        }
        status = &mut ending => {
            timeout(DRAIN_GRACE, reading).await.unwrap_or(Ok(()))?;
            status
        }
    }
}

async fn read_head(
    mut pipe: impl AsyncRead + Unpin,
    head: &mut Vec<u8>,
    limit: usize,
) -> io::Result<()> {
    (&mut pipe).take(limit as u64).read_to_end(head).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(())
}

async fn read_tail(
    mut pipe: impl AsyncRead + Unpin,
    tail: &mut Vec<u8>,
    limit: usize,
) -> io::Result<()> {
    tail.reserve(2 * limit);
    while pipe.read_buf(tail).await? > 0 {
        tail.drain(..tail.len().saturating_sub(limit));
    }
    Ok(())
}

/// A program's output as text, trimmed and without colours.
pub fn plain_text(bytes: &[u8]) -> String {
    without_colours(bytes).trim().to_owned()
}

/// The same, with its indentation.
pub fn without_colours(bytes: &[u8]) -> String {
    static TERMINAL_CODE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    let text = String::from_utf8_lossy(bytes);
    TERMINAL_CODE.replace_all(&text, "").into_owned()
}
