//! A commit's checks, which GitHub keeps as two kinds: check runs and the older statuses.

use grove_mcp::{Result, grove_type};
use serde::Deserialize;

use super::pages::Page;
use super::{Listing, Repository};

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

impl Repository<'_> {
    pub(super) async fn checks(&self, commit: &str) -> Result<Listing<Check>> {
        let mut runs = self.checks_at::<CheckRuns>(commit, "check-runs").await?;
        let statuses = self.checks_at::<Statuses>(commit, "status").await?;
        runs.items.extend(statuses.items);
        runs.truncated |= statuses.truncated;
        Ok(runs)
    }

    async fn checks_at<P>(&self, commit: &str, endpoint: &str) -> Result<Listing<Check>>
    where
        P: Page<Item = Check>,
    {
        let request = || self.get(&["commits", commit, endpoint]);
        self.list::<P, _>(request, usize::MAX, Some).await
    }
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    name: String,
    status: String,
    conclusion: Option<String>,
    details_url: Option<String>,
}

impl Page for CheckRuns {
    type Item = Check;

    fn into_items(self) -> Vec<Check> {
        let check = |run: CheckRun| Check {
            name: run.name,
            status: run.status,
            conclusion: run.conclusion,
            url: run.details_url,
        };
        self.check_runs.into_iter().map(check).collect()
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
