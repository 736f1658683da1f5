//! Issues, and the comments that they and pull requests share.

use grove_mcp::{Result, grove_type};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Label, Listing, Repository, User, author, logins, names};

/// Which issues to list.
#[derive(Debug, Clone, Copy)]
pub enum IssueState {
    /// Open ones.
    Open,
    /// Closed ones.
    Closed,
    /// All of them.
    All,
}

/// An issue.
#[grove_type]
#[derive(Debug)]
pub struct Issue {
    /// Its number in the repository.
    pub number: u64,
    /// The title.
    pub title: String,
    /// `OPEN` or `CLOSED`.
    pub state: String,
    /// The author's login.
    pub author: String,
    /// Its web page.
    pub url: String,
    /// When it was opened, in ISO 8601.
    pub created_at: String,
    /// When it last changed, in ISO 8601.
    pub updated_at: String,
    /// The description. Null in lists.
    pub body: Option<String>,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// The logins of those assigned to it.
    pub assignees: Vec<String>,
    /// The title of its milestone.
    pub milestone: Option<String>,
}

/// A comment in a conversation.
#[grove_type]
#[derive(Debug)]
pub struct Comment {
    /// The author's login.
    pub author: String,
    /// When it was written, in ISO 8601.
    pub created_at: String,
    /// The text.
    pub body: String,
}

impl Repository<'_> {
    /// Lists the issues that have all of `labels`, newest first.
    pub async fn issues(
        &self,
        state: IssueState,
        labels: &[&str],
        limit: usize,
    ) -> Result<Listing<Issue>> {
        let state = match state {
            IssueState::Open => "open",
            IssueState::Closed => "closed",
            IssueState::All => "all",
        };
        let labels = (!labels.is_empty()).then(|| labels.join(","));
        let request = || {
            let request = self.get(&["issues"]).query("state", state);
            request.query("labels", &labels)
        };
        // GitHub counts pull requests among the issues.
        let select = |issue: WireIssue| {
            issue.pull_request.is_none().then(|| Issue {
                body: None,
                ..issue.into()
            })
        };
        self.list::<Vec<_>, _>(request, limit, select).await
    }

    /// Reads one issue, or a pull request as if it were one.
    pub async fn issue(&self, number: u64) -> Result<Issue> {
        let request = self.get(&["issues", &number.to_string()]);
        Ok(self.send(request).await?.json::<WireIssue>()?.into())
    }

    pub(super) async fn comments(&self, number: u64) -> Result<Listing<Comment>> {
        let request = || self.get(&["issues", &number.to_string(), "comments"]);
        let select = |comment: WireComment| {
            Some(Comment {
                author: author(comment.user),
                created_at: comment.created_at,
                body: comment.body.unwrap_or_default(),
            })
        };
        self.list::<Vec<_>, _>(request, usize::MAX, select).await
    }
}

#[derive(Deserialize)]
struct WireIssue {
    number: u64,
    title: String,
    state: String,
    user: Option<User>,
    html_url: String,
    created_at: String,
    updated_at: String,
    body: Option<String>,
    #[serde(default)]
    labels: Vec<Label>,
    assignees: Option<Vec<User>>,
    milestone: Option<Milestone>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Milestone {
    title: String,
}

#[derive(Deserialize)]
struct WireComment {
    user: Option<User>,
    created_at: String,
    body: Option<String>,
}

impl From<WireIssue> for Issue {
    fn from(issue: WireIssue) -> Self {
        Self {
            number: issue.number,
            title: issue.title,
            state: issue.state.to_uppercase(),
            author: author(issue.user),
            url: issue.html_url,
            created_at: issue.created_at,
            updated_at: issue.updated_at,
            body: Some(issue.body.unwrap_or_default()),
            labels: names(issue.labels),
            assignees: logins(issue.assignees),
            milestone: issue.milestone.map(|milestone| milestone.title),
        }
    }
}
