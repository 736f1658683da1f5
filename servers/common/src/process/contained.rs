//! Running a program that is not trusted to tidy up after itself.

use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, io, panic, thread};

use grove_mcp::{Result, ResultExt};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::{Process, STOP_GRACE, wait_while};

/// The variable by which a descendant is known once it has left the process group.
const JOB_VARIABLE: &str = "GROVE_JOB";

/// How often strays are looked for, since one may fork while the others are being killed.
const MAX_SWEEPS: usize = 16;

/// What [`Process::run_contained`] saw.
#[derive(Debug)]
#[non_exhaustive]
pub struct Capture {
    /// How the program ended, or `None` if it was stopped at the deadline.
    pub status: Option<ExitStatus>,
    /// Standard output.
    pub stdout: Excerpt,
    /// Standard error.
    pub stderr: Excerpt,
}

/// Both ends of a stream.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Excerpt {
    /// The start of the stream followed by its end, which is all of a short one.
    pub bytes: Vec<u8>,
    /// The length of the whole stream.
    pub total: u64,
}

impl Process {
    /// Runs the program, and kills whatever it has started as soon as it ends, reaches its
    /// deadline or is dropped. `keep` bytes are kept from each end of each stream.
    ///
    /// `confine` runs on a thread that then starts the program and ends. So the program inherits
    /// what `confine` does to that thread, such as a Landlock ruleset, and the server does not.
    ///
    /// A descendant that leaves the process group is found only on Linux, and only while it
    /// keeps the variable `GROVE_JOB`.
    pub async fn run_contained(
        mut self,
        keep: usize,
        confine: impl FnOnce() -> Result<()> + Send,
    ) -> Result<Capture> {
        static JOBS: AtomicU64 = AtomicU64::new(0);
        let number = JOBS.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}.{number}", std::process::id());
        self.command.env(JOB_VARIABLE, &name);

        let runtime = Handle::current();
        let start = || {
            let _entered = runtime.enter();
            confine()?;
            self.start()
        };
        let (mut group, stdout_pipe, stderr_pipe) = thread::scope(|scope| {
            let started = scope.spawn(start).join();
            started.unwrap_or_else(|payload| panic::resume_unwind(payload))
        })?;
        let leader = group.leader();
        let job = Job::new(leader.id(), &name);

        let ending = async {
            let status = timeout(self.deadline, leader.wait()).await.ok();
            if status.is_none() {
                let _ = kill_process_group(job.group, Signal::TERM);
                let _ = timeout(STOP_GRACE, leader.wait()).await;
            }
            drop(job);
            status.transpose()
        };
        let (mut stdout, mut stderr) = (Excerpt::default(), Excerpt::default());
        let reading = async {
            tokio::try_join!(
                stdout.read(stdout_pipe, keep),
                stderr.read(stderr_pipe, keep)
            )
            .map(drop)
        };
        let status = wait_while(ending, reading).await;
        Ok(Capture {
            status: status.or_fail("process_failed", "Could not read a child's output")?,
            stdout,
            stderr,
        })
    }
}

impl Excerpt {
    async fn read(&mut self, mut pipe: impl AsyncRead + Unpin, keep: usize) -> io::Result<()> {
        self.bytes.reserve(4 * keep);
        while let count @ 1.. = pipe.read_buf(&mut self.bytes).await? {
            self.total += count as u64;
            if self.bytes.len() > 2 * keep {
                self.bytes.drain(keep..self.bytes.len() - keep);
            }
        }
        Ok(())
    }
}

/// A program and its descendants, which are killed when this is dropped.
struct Job {
    group: Pid,
    /// The entry that their environments share.
    mark: String,
    /// When the program started, where `/proc` tells.
    started: Option<u64>,
}

impl Job {
    fn new(leader: Option<u32>, name: &str) -> Self {
        let group = leader.and_then(|id| Pid::from_raw(id.cast_signed()));
        let group = group.expect("a child has an id until it is waited for");
        Self {
            group,
            mark: format!("{JOB_VARIABLE}={name}"),
            started: start_time(group),
        }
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
        // A group's id is not reused while it has a member. Failure means that it has none.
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
