//! A commit's checks, which GitHub keeps as two kinds: check runs and the older statuses.

use std::collections::BTreeMap;

use grove_mcp::{Result, grove_type};
use serde::Deserialize;

use super::Repository;
use super::pages::Page;
use crate::code;

/// One check on a commit.
#[grove_type]
#[derive(Debug)]
pub struct Check {
    /// Its name.
    pub name: String,
    /// `completed`, or a stage before that such as `queued`, `pending` or `in_progress`.
    pub status: String,
    /// How it ended, such as `success` or `failure`. Null until then.
    pub conclusion: Option<String>,
    /// The page with its details.
    pub url: Option<String>,
}

/// The checks that are current.
pub(super) struct Checks {
    pub(super) items: Vec<Check>,
    pub(super) truncated: bool,
    /// Whether some that share a name were kept for want of their workflows.
    pub(super) are_ambiguous: bool,
}

/// What has started each check suite, by the suite's id: a workflow's id, and an event.
type Triggers = BTreeMap<Option<u64>, (Option<u64>, Option<String>)>;

impl Repository<'_> {
    /// GitHub keeps every run on a commit. As in `gh`, only the newest counts of those that share
    /// a name, a workflow and an event.
    pub(super) async fn checks(&self, commit: &str) -> Result<Checks> {
        let request = || self.get(&["commits", commit, "check-runs"]);
        let runs = self.list::<CheckRuns, _>(request, usize::MAX, Some).await?;
        let request = || self.get(&["commits", commit, "status"]);
        let statuses = self.list::<Statuses, _>(request, usize::MAX, Some).await?;

        let all = &runs.items;
        let contested = contested_suites(all);
        let triggers = if contested.is_empty() {
            Triggers::new()
        } else {
            self.triggers(commit).await?
        };
        let is_current = |run: &&CheckRun| !all.iter().any(|new| new.replaces(run, &triggers));
        let current = all.iter().filter(is_current).map(CheckRun::to_check);
        Ok(Checks {
            items: current.chain(statuses.items).collect(),
            truncated: runs.truncated || statuses.truncated,
            are_ambiguous: contested.iter().any(|suite| !triggers.contains_key(suite)),
        })
    }

    async fn triggers(&self, commit: &str) -> Result<Triggers> {
        let request = || self.get(&["actions", "runs"]).query("head_sha", commit);
        let select = |run: WorkflowRun| Some((run.check_suite_id, (run.workflow_id, run.event)));
        let runs = self.list::<WorkflowRuns, _>(request, usize::MAX, select);
        match runs.await {
            Ok(runs) => Ok(runs.items.into_iter().collect()),
            // A fine-grained token needs a further permission for Actions.
            Err(e) if matches!(e.code(), code::UPSTREAM_FORBIDDEN | code::NOT_FOUND) => {
                Ok(Triggers::new())
            }
            Err(e) => Err(e),
        }
    }
}

/// The suites that have a job whose name another suite has too.
fn contested_suites(runs: &[CheckRun]) -> Vec<Option<u64>> {
    let has_rival = |run: &&CheckRun| {
        let is_rival = |other: &CheckRun| other.is_namesake(run) && other.suite() != run.suite();
        run.is_job() && runs.iter().any(is_rival)
    };
    runs.iter().filter(has_rival).map(CheckRun::suite).collect()
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: Option<u64>,
    name: String,
    status: String,
    conclusion: Option<String>,
    details_url: Option<String>,
    /// GitHub's times are all in UTC, so they sort as text.
    started_at: Option<String>,
    completed_at: Option<String>,
    app: Option<App>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize, PartialEq)]
struct App {
    id: Option<u64>,
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

impl CheckRun {
    fn replaces(&self, old: &Self, triggers: &Triggers) -> bool {
        if !self.is_namesake(old) || self.recency() <= old.recency() {
            return false;
        }
        if !self.is_job() {
            return true;
        }
        if self.suite() == old.suite() {
            // Jobs of one workflow can share a name, but a new attempt starts after the last.
            let is_waiting = self.started_at.is_none();
            return old.status == "completed"
                && (is_waiting || self.started_at >= old.completed_at);
        }
        let trigger = triggers.get(&self.suite());
        trigger.is_some() && trigger == triggers.get(&old.suite())
    }

    fn is_namesake(&self, other: &Self) -> bool {
        self.name == other.name && self.app == other.app
    }

    /// Whether it may be a job of GitHub Actions, where each workflow has its own names.
    fn is_job(&self) -> bool {
        let slug = self.app.as_ref().and_then(|app| app.slug.as_deref());
        slug.is_none_or(|slug| slug == "github-actions")
    }

    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }

    fn recency(&self) -> (bool, Option<&str>, Option<u64>) {
        let is_waiting = self.started_at.is_none() && self.status != "completed";
        (is_waiting, self.started_at.as_deref(), self.id)
    }

    fn to_check(&self) -> Check {
        Check {
            name: self.name.clone(),
            status: self.status.clone(),
            conclusion: self.conclusion.clone(),
            url: self.details_url.clone(),
        }
    }
}

impl Page for CheckRuns {
    type Item = CheckRun;

    fn into_items(self) -> Vec<CheckRun> {
        self.check_runs
    }
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    check_suite_id: Option<u64>,
    workflow_id: Option<u64>,
    event: Option<String>,
}

impl Page for WorkflowRuns {
    type Item = WorkflowRun;

    fn into_items(self) -> Vec<WorkflowRun> {
        self.workflow_runs
    }
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    target_url: Option<String>,
}

impl Page for Statuses {
    type Item = Check;

    fn into_items(self) -> Vec<Check> {
        let check = |status: Status| {
            let has_ended = status.state != "pending";
            Check {
                name: status.context,
                status: if has_ended { "completed" } else { "pending" }.to_owned(),
                conclusion: has_ended.then_some(status.state),
                url: status.target_url,
            }
        };
        self.statuses.into_iter().map(check).collect()
    }
}
