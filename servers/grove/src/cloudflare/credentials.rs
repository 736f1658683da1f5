//! Who the server is to Cloudflare: the environment's credentials, or else wrangler's login.

use std::time::Duration;

use grove_mcp::{Error, Result, Secrets};
use grove_mcp_common::code;
use grove_mcp_common::http::Request;
use grove_mcp_common::outside;
use grove_mcp_common::process::Process;
use serde::Deserialize;
use tokio::sync::Mutex;

const WRANGLER_DEADLINE: Duration = Duration::from_secs(20);
const QUIET_WRANGLER: [(&str, &str); 4] = [
    ("WRANGLER_HIDE_BANNER", "true"),
    ("WRANGLER_SEND_ERROR_REPORTS", "false"),
    ("WRANGLER_SEND_METRICS", "false"),
    // Its log would hold the token.
    ("WRANGLER_WRITE_LOGS", "false"),
];

pub(super) struct Credentials {
    from_environment: Option<Credential>,
    /// Kept, since wrangler takes seconds to start.
    from_wrangler: Mutex<Option<Credential>>,
    secrets: Secrets,
}

/// The shapes are those that `wrangler auth token --json` prints.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub(super) enum Credential {
    Token { token: String },
    Key { key: String, email: String },
}

impl Credentials {
    pub(super) fn from_environment(secrets: Secrets) -> Self {
        let token = variable("API_TOKEN").map(|token| Credential::Token { token });
        let key = variable("API_KEY").zip(variable("EMAIL"));
        let key = key.map(|(key, email)| Credential::Key { key, email });
        Self {
            from_environment: token.or(key),
            from_wrangler: Mutex::default(),
            secrets,
        }
    }

    pub(super) async fn current(&self) -> Result<Credential> {
        if let Some(credential) = &self.from_environment {
            return Ok(credential.clone());
        }
        let mut kept = self.from_wrangler.lock().await;
        if let Some(credential) = &*kept {
            return Ok(credential.clone());
        }
        let credential = ask_wrangler().await?;
        self.secrets.add(credential.secret());
        Ok(kept.insert(credential).clone())
    }

    /// Another credential in place of one that was refused, if there is one. A login's token
    /// expires, and wrangler renews it when asked.
    pub(super) async fn renewed(&self, refused: &Credential) -> Result<Option<Credential>> {
        let is_refused = |credential: &Credential| credential.secret() == refused.secret();
        self.from_wrangler.lock().await.take_if(|it| is_refused(it));
        Ok(Some(self.current().await?).filter(|it| !is_refused(it)))
    }
}

impl Credential {
    pub(super) fn sign(&self, request: Request) -> Request {
        match self {
            Self::Token { token } => request.bearer(token),
            Self::Key { key, email } => request
                .header("x-auth-key", key)
                .header("x-auth-email", email),
        }
    }

    fn secret(&self) -> &str {
        match self {
            Self::Token { token: secret } | Self::Key { key: secret, .. } => secret,
        }
    }
}

/// `CLOUDFLARE_{name}`, or its older spelling `CF_{name}`. An empty one is not set.
pub(super) fn variable(name: &str) -> Option<String> {
    ["CLOUDFLARE", "CF"]
        .iter()
        .find_map(|prefix| outside::variable(&format!("{prefix}_{name}")))
}

#[expect(clippy::disallowed_methods, reason = "the back end for the login")]
async fn ask_wrangler() -> Result<Credential> {
    let missing = |reason: &str| {
        let message = format!("There are no credentials for Cloudflare: {reason}");
        Error::new(code::MISSING_CREDENTIALS, message).with_hint(
            "Set CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID, or run `wrangler login`. \
             The server's --local flag needs neither.",
        )
    };
    let mut wrangler = Process::new("wrangler", WRANGLER_DEADLINE);
    for (name, value) in QUIET_WRANGLER {
        wrangler = wrangler.env(name, value);
    }
    let output = wrangler.args(["auth", "token", "--json"]).run().await;
    let output = output.map_err(|e| missing("wrangler could not be asked").with_cause(e))?;
    // Neither the output nor the parser's report is passed on, since they may hold a token.
    serde_json::from_slice(&output.stdout)
        .ok()
        .filter(|_| output.status.success())
        .ok_or_else(|| missing("`wrangler auth token` gave none"))
}
