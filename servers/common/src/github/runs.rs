//! Runs of GitHub Actions.

use grove_mcp::{Result, grove_type};
use serde::Deserialize;

use super::pages::Page;
use super::{Listing, Repository};

/// A run of a workflow.
#[grove_type]
#[derive(Debug)]
pub struct Run {
    /// Its id.
    pub id: u64,
    /// Its title, which is usually that of the commit or pull request.
    pub name: String,
    /// `completed`, or a stage before that such as `queued` or `in_progress`.
    pub status: Option<String>,
    /// How it ended, such as `success` or `failure`. Null until then.
    pub conclusion: Option<String>,
    /// The workflow's name.
    pub workflow_name: Option<String>,
    /// The branch that it ran on.
    pub branch: Option<String>,
    /// What started it, such as `push`.
    pub event: String,
    /// When it was started, in ISO 8601.
    pub created_at: String,
    /// Its web page.
    pub url: String,
    /// The commit that it ran on.
    pub head_sha: String,
    /// Null in lists.
    pub jobs: Option<Vec<String>>,
}

impl Repository<'_> {
    /// Lists runs, newest first: all, or those of the workflow with this file name or id.
    pub async fn runs(&self, workflow: Option<&str>, limit: usize) -> Result<Listing<Run>> {
        let path = match workflow {
            Some(workflow) => &["actions", "workflows", workflow, "runs"][..],
            None => &["actions", "runs"],
        };
        let request = || self.get(path).query("exclude_pull_requests", true);
        let select = |run: WireRun| Some(run.into());
        self.list::<Runs, _>(request, limit, select).await
    }
}

#[derive(Deserialize)]
struct Runs {
    workflow_runs: Vec<WireRun>,
}

impl Page for Runs {
    type Item = WireRun;

    fn into_items(self) -> Vec<WireRun> {
        self.workflow_runs
    }
}

#[derive(Deserialize)]
struct WireRun {
    id: u64,
    display_title: String,
    status: Option<String>,
    conclusion: Option<String>,
    name: Option<String>,
    head_branch: Option<String>,
    event: String,
    created_at: String,
    html_url: String,
    head_sha: String,
}

impl From<WireRun> for Run {
    fn from(run: WireRun) -> Self {
        Self {
            id: run.id,
            name: run.display_title,
            status: run.status,
            conclusion: run.conclusion,
            workflow_name: run.name,
            branch: run.head_branch,
            event: run.event,
            created_at: run.created_at,
            url: run.html_url,
            head_sha: run.head_sha,
            jobs: None,
        }
    }
}
