//! The `[github]` section of `gw.toml`.

use grove_mcp_common::github::Thresholds;
use serde::Deserialize;

/// The keys that the server reads. The repository comes from the remotes, so `owner` and `repo`
/// are not among them: they would send every project's pull requests to the same place.
#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "a table")]
pub(crate) struct Settings {
    #[serde(
        alias = "Rate_Limit_Warn_Threshold",
        alias = "RATE_LIMIT_WARN_THRESHOLD"
    )]
    rate_limit_warn_threshold: Option<i64>,
    #[serde(
        alias = "Rate_Limit_Block_Threshold",
        alias = "RATE_LIMIT_BLOCK_THRESHOLD"
    )]
    rate_limit_block_threshold: Option<i64>,
}

impl Settings {
    pub(crate) fn thresholds(&self) -> Thresholds {
        let default = Thresholds::default();
        Thresholds {
            warn: self.rate_limit_warn_threshold.unwrap_or(default.warn),
            block: self.rate_limit_block_threshold.unwrap_or(default.block),
        }
    }
}
