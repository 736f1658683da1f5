//! The user's token: from the environment, or else from their login with `gh`.

use std::time::Duration;

use grove_mcp::{Error, Result, Secrets};

use crate::outside::variable;
use crate::process::Process;

pub(super) const ADVICE: &str = "Set GH_TOKEN or GITHUB_TOKEN, or run `gh auth login`.";
const GH_DEADLINE: Duration = Duration::from_secs(10);

pub(super) struct TokenSource {
    from_env: Option<String>,
    secrets: Secrets,
}

impl TokenSource {
    pub(super) fn from_env(secrets: Secrets) -> Self {
        let tokens = ["GH_TOKEN", "GITHUB_TOKEN"].into_iter();
        let tokens: Vec<_> = tokens.filter_map(variable).collect();
        tokens.iter().for_each(|token| secrets.add(token));
        Self {
            from_env: tokens.into_iter().next(),
            secrets,
        }
    }

    /// `gh` is asked each time, so that a new login needs no restart.
    pub(super) async fn get(&self, site: &str) -> Result<String> {
        if let Some(token) = &self.from_env {
            return Ok(token.clone());
        }
        let missing = || Error::new("missing_credentials", "No GitHub token").with_hint(ADVICE);
        // Naming the site keeps one site's login from being sent to another.
        let gh = Process::new("gh", GH_DEADLINE).args(["auth", "token", "--hostname", site]);
        let output = gh.run().await.map_err(|e| missing().with_cause(e))?;
        let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if !output.status.success() || token.is_empty() {
            return Err(missing());
        }
        self.secrets.add(&token);
        Ok(token)
    }
}
