//! The one decision on whether a tool is listed and may be called.

use globset::{Glob, GlobMatcher};

use crate::{Error, Result, Rule, Tier, ToolSpec};

/// Decides each tool's [`Rule`]. A denied tool is neither listed nor callable.
///
/// A server sets its defaults with one. The operator's flags are applied on top.
///
/// ```
/// # use grove_mcp::{PermissionFilter, Rule, Tier};
/// let filter = PermissionFilter::default().rule(Tier::Write, Rule::Allow).allow_tools(["git_*"])?;
/// # Ok::<(), grove_mcp::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PermissionFilter {
    rules: [Rule; Tier::ALL.len()],
    read_only: bool,
    /// A tool has to match every list.
    allowed: Vec<Vec<GlobMatcher>>,
    pub(crate) alias_prefix: Option<&'static str>,
}

impl Default for PermissionFilter {
    /// Reads run, writes need confirming, and dangerous tools are denied.
    fn default() -> Self {
        Self {
            rules: Tier::ALL.map(|tier| tier.rules()[0]),
            read_only: false,
            allowed: Vec::new(),
            alias_prefix: None,
        }
    }
}

impl PermissionFilter {
    /// Sets a tier's rule. Reads may be allowed or denied, and dangerous tools asked for or
    /// denied; any other choice for them fails at assembly.
    #[must_use]
    pub fn rule(mut self, tier: Tier, rule: Rule) -> Self {
        self.rules[tier as usize] = rule;
        self
    }

    /// Denies all but reads, whatever the rules say.
    #[must_use]
    pub(crate) fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Denies every tool that matches none of these globs. A further list can only narrow this one.
    pub fn allow_tools(mut self, globs: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let compile = |text: &str| match Glob::new(text.trim()) {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(Error::new("invalid_glob", error.to_string())),
        };
        let list = globs.into_iter().map(|glob| compile(glob.as_ref()));
        self.allowed.push(list.collect::<Result<_>>()?);
        Ok(self)
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (tier, rule) in Tier::ALL.into_iter().zip(self.rules) {
            if !tier.rules().contains(&rule) {
                let choices = Vec::from_iter(tier.rules().iter().map(Rule::to_string)).join(" or ");
                let message =
                    format!("The {tier} tier cannot have the rule {rule}: choose {choices}");
                return Err(Error::assembly(message));
            }
        }
        Ok(())
    }

    pub(crate) fn decide(&self, tool: &ToolSpec) -> Rule {
        let matches = |glob| self.matches(glob, &tool.name);
        let allowed = self.allowed.iter().all(|list| list.iter().any(matches));
        if !allowed || (self.read_only && tool.tier.mutates()) {
            return Rule::Deny;
        }
        self.rules[tool.tier as usize]
    }

    /// An alias counts only where the glob spells its prefix out, or `b*` would allow every tool
    /// whose hidden name starts with `builtin__`.
    fn matches(&self, glob: &GlobMatcher, name: &str) -> bool {
        let spelt = |prefix: &&str| glob.glob().glob().starts_with(prefix);
        let alias = (self.alias_prefix.filter(spelt)).map(|prefix| format!("{prefix}{name}"));
        glob.is_match(name) || alias.is_some_and(|alias| glob.is_match(alias))
    }
}
