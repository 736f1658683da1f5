//! Picks out the settings that have to stay out of logs.

use url::Url;

use super::{Config, Endpoint};

/// To mask every value would also mask words such as `production`.
const SECRET_NAMES: [&str; 7] = [
    "auth",
    "cookie",
    "credential",
    "key",
    "passw",
    "secret",
    "token",
];
/// A shorter value is a switch, as in `USE_AUTH=true`.
const SHORTEST_SECRET: usize = 6;

impl Config {
    /// The search key, and each variable, header and URL parameter that is named like a secret.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let mut named = Vec::from_iter(self.tools.exec.env.clone());
        for server in self.tools.mcp_servers.values() {
            match &server.endpoint {
                Endpoint::Stdio { env, .. } => named.extend(env.clone()),
                Endpoint::Http { url, headers } => {
                    named.extend(headers.clone());
                    if let Ok(url) = Url::parse(url) {
                        named.extend(url.query_pairs().into_owned());
                    }
                }
            }
        }
        let mut secrets = vec![self.tools.web.search.api_key.clone()];
        for (name, value) in named {
            let name = name.to_lowercase().replace("author_", "");
            if SECRET_NAMES.iter().any(|word| name.contains(word)) {
                let secret = match value.split_once(' ') {
                    Some((_scheme, token)) if name.ends_with("authorization") => token,
                    _ => &value,
                };
                secrets.extend((secret.len() >= SHORTEST_SECRET).then(|| secret.to_owned()));
            }
        }
        secrets
    }
}
