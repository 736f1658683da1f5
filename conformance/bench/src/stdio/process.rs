//! A server's process, with a deadline so that a lost reply cannot hang the run.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Context, Result, anyhow, ensure};

const LIFETIME: Duration = Duration::from_secs(180);
const TIME_TO_EXIT: Duration = Duration::from_secs(10);

pub(super) struct Process {
    pub(super) id: u32,
    done: Sender<()>,
    supervisor: JoinHandle<io::Result<ExitStatus>>,
}

impl Process {
    /// Returns the process, its input and its output.
    pub(super) fn spawn(mut command: Command, link: Link) -> Result<(Self, File, File)> {
        let (stdin, input) = link.open()?;
        let (output, stdout) = link.open()?;
        let child = command.stdin(stdin).stdout(stdout).spawn();
        let child = child.with_context(|| format!("cannot start {command:?}"))?;
        let id = child.id();
        let (done, wait_for_done) = mpsc::channel();
        let supervisor = thread::spawn(move || supervise(child, &wait_for_done));
        let process = Self {
            id,
            done,
            supervisor,
        };
        Ok((process, input.into(), output.into()))
    }

    /// Waits for a clean exit.
    pub(super) fn wait(self) -> Result<()> {
        drop(self.done);
        let status = self
            .supervisor
            .join()
            .map_err(|_| anyhow!("the supervisor panicked"))??;
        ensure!(status.success(), "the server failed ({status})");
        Ok(())
    }
}

fn supervise(mut child: Child, done: &Receiver<()>) -> io::Result<ExitStatus> {
    // Blocks instead of polling, to stay off the cores while they are being measured.
    let _ = done.recv_timeout(LIFETIME);
    let deadline = Instant::now() + TIME_TO_EXIT;
    while child.try_wait()?.is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(1));
    }
    child.kill()?;
    child.wait()
}

/// What a host gives its child as standard streams: Python gives pipes, Node gives sockets.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Pipes,
    Sockets,
}

impl Link {
    /// Returns the end to read and the end to write.
    fn open(self) -> io::Result<(OwnedFd, OwnedFd)> {
        match self {
            Self::Pipes => io::pipe().map(|(read, write)| (read.into(), write.into())),
            Self::Sockets => UnixStream::pair().map(|(read, write)| (read.into(), write.into())),
        }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Pipes => "pipes",
            Self::Sockets => "sockets",
        })
    }
}
