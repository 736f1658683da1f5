//! Dev servers. Each belongs to the process that started it, and any process can see or stop it.

mod discovery;
mod environment;
mod ports;
mod supervisor;

use std::path::Path;
use std::time::{Duration, Instant};

use grove_mcp::{Error, Result, WritePermit};
use grove_mcp_common::process::Process;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::supervisor::Supervisor;
use crate::activity::{Activity, Event, Severity};
use crate::config::Config;
use crate::ids::WorktreeId;
use crate::lease::Lease;
use crate::project::{Checkout, Project, WorktreeFile};
use crate::shell;
use crate::store::{self, Access, FolderLock, StateFile};

const STOP_PATIENCE: Duration = Duration::from_secs(20);
const STOP_POLL: Duration = Duration::from_millis(20);

/// The dev servers of all worktrees.
#[derive(Debug, Clone)]
pub(crate) struct DevServers {
    project: Project,
    activity: Activity,
    supervisors: TaskTracker,
    closing: CancellationToken,
}

/// A dev server. The record counts only while its lease is held.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) ports: Vec<u16>,
    pub(crate) offset: u16,
    pub(crate) pid: u32,
}

impl DevServers {
    pub(crate) fn new(project: &Project, activity: &Activity) -> Self {
        Self {
            project: project.clone(),
            activity: activity.clone(),
            supervisors: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    pub(crate) fn running(&self, id: &WorktreeId) -> Result<Option<Running>> {
        if !Lease::is_held(&self.project.file(id, WorktreeFile::ServerLease)) {
            return Ok(None);
        }
        StateFile::new(self.project.file(id, WorktreeFile::Server)).read()
    }

    /// Returns the one that is running already, if there is one.
    pub(crate) fn start(&self, permit: &WritePermit, checkout: &Checkout) -> Result<Running> {
        let (id, config) = (checkout.id(), self.project.config()?);
        let file = |name| self.project.file(id, name);
        let process = start_command(&config, checkout.path())?;
        self.project.prepare()?;

        let _allocating = FolderLock::acquire(&self.project.state_root())?;
        if let Some(running) = self.running(id)? {
            return Ok(running);
        }
        permit.try_spend()?;
        let is_changing = Lease::is_held(&file(WorktreeFile::ChangeLease));
        let lease = Lease::take(&file(WorktreeFile::ServerLease))?.filter(|_| !is_changing);
        let lease = lease.ok_or_else(|| id.busy())?;
        for of_last_run in [
            WorktreeFile::Server,
            WorktreeFile::StopRequest,
            WorktreeFile::Log,
            WorktreeFile::Crash,
        ] {
            store::remove(&file(of_last_run))?;
        }

        let (offset, ports) = ports::allocate(&config.ports, &self.all_running()?)?;
        let process = environment::shift(process, &config, offset, &file(WorktreeFile::NodeHook))?;
        let (daemon, output) = process.start_daemon()?;
        let pid = daemon.pid();
        let running = Running { ports, offset, pid };
        StateFile::new(file(WorktreeFile::Server)).write(&running)?;

        let event = Event::worktree(id, "started", Severity::Success, format!("Started {id}"));
        (self.activity).record(event.with("ports", &*running.ports).with("pid", pid));
        let supervisor = Supervisor::new(self, id, &running);
        self.supervisors
            .spawn(supervisor.run(lease, daemon, output));
        Ok(running)
    }

    /// Returns once nothing of the server is left.
    pub(crate) async fn stop(&self, permit: &WritePermit, id: &WorktreeId) -> Result<()> {
        let lease = self.project.file(id, WorktreeFile::ServerLease);
        let request = self.project.file(id, WorktreeFile::StopRequest);
        let (start, _withdrawal) = (Instant::now(), Withdrawal(&request));
        while Lease::is_held(&lease) {
            if start.elapsed() > STOP_PATIENCE {
                let message = format!("The dawg process that runs `{id}` does not answer");
                return Err(Error::new("stop_failed", message));
            }
            if !request.exists() {
                permit.try_spend()?;
                store::replace(&request, b"", Access::Usual)?;
            }
            tokio::time::sleep(STOP_POLL).await;
        }
        Ok(())
    }

    /// Stops those that this process started.
    pub(crate) async fn stop_own(&self) {
        self.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// The last lines of the latest run, which may have ended.
    pub(crate) fn logs(&self, id: &WorktreeId) -> Result<Vec<String>> {
        let text = store::read_text(&self.project.file(id, WorktreeFile::Log))?;
        Ok(text.unwrap_or_default().lines().map(String::from).collect())
    }

    /// How the latest run ended, if it failed.
    pub(crate) fn crash(&self, id: &WorktreeId) -> Result<Option<String>> {
        store::read_text(&self.project.file(id, WorktreeFile::Crash))
    }

    fn all_running(&self) -> Result<Vec<Running>> {
        let ids = self.project.ids_with_state()?;
        let running = ids.iter().filter_map(|id| self.running(id).transpose());
        running.collect()
    }
}

/// Takes a request to stop back, so that one whose call has failed is not heeded later.
struct Withdrawal<'a>(&'a Path);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        let _ = store::remove(self.0);
    }
}

fn start_command(config: &Config, top: &Path) -> Result<Process> {
    if config.start_command.trim().is_empty() {
        return Err(
            Error::new("not_configured", "The project has no `startCommand`")
                .with_hint("The user sets it on dawg's page, or with `dawg init`."),
        );
    }
    let folder = top.join(&config.project_dir);
    if !folder.is_dir() {
        let message = format!(
            "`projectDir` names {}, which is no folder",
            folder.display()
        );
        return Err(Error::new("not_configured", message));
    }
    let process = shell::command(&config.start_command, &folder, supervisor::STOP_GRACE);
    Ok(process.env("FORCE_COLOR", "1"))
}
