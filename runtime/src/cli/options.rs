//! The flags with which an operator limits a server.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;

use crate::{AuditLog, RateLimit, Result, ResultExt, Rule, ServerBuilder, Tier};

#[derive(Args, Default)]
pub(crate) struct Options {
    /// Offer only the tools that change nothing
    #[arg(long)]
    read_only: bool,
    /// Offer only the tools that match one of these comma-separated globs
    #[arg(long, value_name = "GLOBS")]
    allow_tools: Option<Vec<String>>,
    /// Set a tier's rule: write=allow|confirm|ask|deny, dangerous=ask|deny or read=allow|deny
    #[arg(long = "rule", value_name = "TIER=RULE", value_parser = tier_rule)]
    rules: Vec<(Tier, Rule)>,
    /// Allow each caller this many calls a minute
    #[arg(long, value_name = "CALLS")]
    rate_limit: Option<NonZeroU32>,
    /// Write the audit log here [default: in grove-mcp/ under the platform's state folder]
    #[arg(long, value_name = "FILE")]
    pub(super) audit_log: Option<PathBuf>,
    /// Write each line of the log on stderr as a JSON object
    #[arg(long)]
    pub(super) json_logs: bool,
}

impl Options {
    /// Done last, so that nothing in a server's set-up can undo it.
    pub(crate) fn apply_to(&self, mut builder: ServerBuilder) -> Result<ServerBuilder> {
        if let Some(path) = &self.audit_log {
            builder = builder.audit(AuditLog::open(path)?);
        }
        let mut permissions = std::mem::take(&mut builder.permissions);
        for &(tier, rule) in &self.rules {
            permissions = permissions.rule(tier, rule);
        }
        if self.read_only {
            permissions = permissions.read_only();
        }
        if let Some(lists) = &self.allow_tools {
            permissions = permissions.allow_tools(lists.iter().flat_map(|list| globs(list)))?;
        }
        if let Some(calls) = self.rate_limit {
            builder = builder.rate_limiter(RateLimit::per_minute(calls));
        }
        Ok(builder.permissions(permissions))
    }
}

/// Splits at the commas that are not inside a glob's own `{a,b}`.
fn globs(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    list.split(move |character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    })
}

fn tier_rule(text: &str) -> Result<(Tier, Rule)> {
    let parts = text.split_once('=');
    let (tier, rule) = parts.or_fail("invalid_rule", "write TIER=RULE, as in write=allow")?;
    Ok((tier.trim().parse()?, rule.trim().parse()?))
}
