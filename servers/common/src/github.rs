//! GitHub's REST API: pull requests, issues and workflow runs.
//!
//! No request is retried, and none is sent when the account's allowance is nearly spent.

mod checks;
mod issues;
mod pages;
mod pulls;
mod quota;
mod remote;
mod runs;
mod token;

use grove_mcp::{Error, Result, Secrets, Value};
use serde::Deserialize;

pub use self::checks::Check;
pub use self::issues::{Comment, Issue, IssueState};
pub use self::pages::Listing;
pub use self::pulls::{NewPullRequest, PullRequest, PullRequestDetails, PullRequestState};
use self::quota::Quota;
pub use self::quota::Thresholds;
use self::remote::Slug;
pub use self::runs::Run;
use self::token::TokenSource;
use crate::http::{Request, Response, Service, StatusCode};
use crate::outside::variable;

const DEFAULT_BASE: &str = "https://api.github.com";
const API_VERSION: &str = "2022-11-28";

/// An account at GitHub. Making one does no I/O and cannot fail.
pub struct GitHub {
    base: String,
    token: TokenSource,
    quota: Quota,
}

impl GitHub {
    /// Reads `GITHUB_API_URL`, `GH_TOKEN` and `GITHUB_TOKEN`. Every token is added to `secrets`.
    pub fn from_env(secrets: Secrets, thresholds: Thresholds) -> Self {
        Self {
            base: variable("GITHUB_API_URL").unwrap_or_else(|| DEFAULT_BASE.to_owned()),
            token: TokenSource::from_env(secrets),
            quota: Quota::new(thresholds),
        }
    }

    /// The repository that a git remote's URL names, for the span of one task.
    pub async fn repository(&self, remote_url: &str) -> Result<Repository<'_>> {
        let service = Service::new("GitHub", &self.base)?;
        let api_host = service.base().host_str().unwrap_or_default();
        let site = api_host.strip_prefix("api.").unwrap_or(api_host);
        let repository = Repository {
            slug: Slug::parse(remote_url, site)?,
            token: self.token.get(site).await?,
            quota: &self.quota,
            service,
        };
        repository.refresh_quota().await?;
        Ok(repository)
    }
}

/// A repository, and the credentials to reach it.
pub struct Repository<'github> {
    service: Service,
    slug: Slug,
    token: String,
    quota: &'github Quota,
}

impl Repository<'_> {
    /// Words for the model, if few requests remain.
    pub fn warning(&self) -> Option<String> {
        self.quota.warning()
    }

    fn path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [&["repos", &self.slug.owner, &self.slug.name], rest].concat()
    }

    fn get(&self, path: &[&str]) -> Request {
        self.service.get(&self.path(path))
    }

    /// Sends a request that has to succeed.
    async fn send(&self, request: Request) -> Result<Response> {
        self.quota.admit()?;
        let response = self.signed(request).send().await?;
        self.quota.note_headers(&response);
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.explain(&response))
        }
    }

    /// Asks what remains, which is free. A server without limits answers 404.
    async fn refresh_quota(&self) -> Result<()> {
        if self.quota.is_stale() {
            let request = self.signed(self.service.get(&["rate_limit"]));
            let report: Value = request.send().await?.json().unwrap_or_default();
            self.quota.note_report(&report);
        }
        Ok(())
    }

    fn signed(&self, request: Request) -> Request {
        request
            .bearer(&self.token)
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", API_VERSION)
    }

    fn explain(&self, response: &Response) -> Error {
        let error = response.failure();
        let Slug { owner, name } = &self.slug;
        let is_limited = response.header("x-ratelimit-remaining") == Some("0")
            || response.header("retry-after").is_some();
        match response.status() {
            StatusCode::UNAUTHORIZED => error.with_hint(token::ADVICE),
            StatusCode::NOT_FOUND => error.with_hint(format!(
                "Check that it exists in {owner}/{name}, and that the token may see that repository."
            )),
            // GitHub reports a spent allowance with this status as well as with 429.
            StatusCode::FORBIDDEN if is_limited => {
                Error::new("upstream_rate_limited", error.message())
                    .with_hint(error.hint().unwrap_or("Try again later."))
            }
            _ => error,
        }
    }
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

/// GitHub's site shows a deleted account under this name.
fn author(user: Option<User>) -> String {
    user.map_or_else(|| "ghost".to_owned(), |user| user.login)
}

fn logins(users: Option<Vec<User>>) -> Vec<String> {
    users.into_iter().flatten().map(|user| user.login).collect()
}

fn names(labels: Vec<Label>) -> Vec<String> {
    labels.into_iter().map(|label| label.name).collect()
}
