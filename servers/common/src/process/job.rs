//! Finding all that a program has started.

use std::fs;
use std::io::{self, PipeWriter};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use tokio::process::{Child, Command};

/// The variable by which a descendant is known once it has left the process group.
const JOB_VARIABLE: &str = "GROVE_JOB";

/// How often strays are looked for, since one may fork while the others are being killed.
const MAX_SWEEPS: usize = 16;

/// Leads the group. Its input ends when this process does, even by SIGKILL.
const WATCHDOG: &str = "trap '' HUP INT TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// A program and its descendants, which are killed when this is dropped or this process dies.
#[derive(Debug)]
pub(super) struct Job {
    group: Pid,
    /// The entry that their environments share.
    mark: String,
    /// When the program started, where `/proc` tells.
    started: Option<u64>,
    _watchdog: (Child, PipeWriter),
}

impl Job {
    /// Makes a group, and sets up a command to start in it.
    pub(super) fn prepare(command: &mut Command) -> io::Result<Self> {
        static JOBS: AtomicU64 = AtomicU64::new(0);
        let (lifeline_end, lifeline) = io::pipe()?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .process_group(0)
            .stdin(lifeline_end)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = group.expect("a child has an id until it is waited for");
        let name = format!(
            "{}.{}",
            std::process::id(),
            JOBS.fetch_add(1, Ordering::Relaxed)
        );
        command
            .process_group(group.as_raw_pid())
            .env(JOB_VARIABLE, &name);
        Ok(Self {
            group,
            mark: format!("{JOB_VARIABLE}={name}"),
            started: start_time(group),
            _watchdog: (watchdog, lifeline),
        })
    }

    /// Signals the group, and those who have left it.
    pub(super) fn signal(&self, signal: Signal) {
        // A group's id is not reused while it has a member. Failure means that it has none.
        let _ = kill_process_group(self.group, signal);
        for stray in self
            .strays()
            .into_iter()
            .filter(|&it| !self.is_in_group(it))
        {
            let _ = kill_process(stray, signal);
        }
    }

    pub(super) fn includes(&self, pid: Pid) -> bool {
        self.is_in_group(pid) || self.has_marked(pid)
    }

    fn is_in_group(&self, pid: Pid) -> bool {
        getpgid(Some(pid)) == Ok(self.group)
    }

    fn strays(&self) -> Vec<Pid> {
        let (Some(started), Ok(entries)) = (self.started, fs::read_dir("/proc")) else {
            return Vec::new();
        };
        entries
            .filter_map(|entry| Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|&pid| start_time(pid) >= Some(started) && self.has_marked(pid))
            .collect()
    }

    fn has_marked(&self, pid: Pid) -> bool {
        fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).is_ok_and(|environment| {
            let mut entries = environment.split(|&byte| byte == 0);
            entries.any(|entry| entry == self.mark.as_bytes())
        })
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group, Signal::KILL);
        for _ in 0..MAX_SWEEPS {
            let strays = self.strays();
            if strays.is_empty() {
                break;
            }
            for stray in strays {
                let _ = kill_process(stray, Signal::KILL);
            }
        }
    }
}

/// Clock ticks from boot to the start of a process: the twentieth field after its name.
fn start_time(pid: Pid) -> Option<u64> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let (_, fields) = stat.rsplit_once(')')?;
    fields.split_whitespace().nth(19)?.parse().ok()
}
