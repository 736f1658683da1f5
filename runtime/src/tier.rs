//! How much harm a tool can do, and what the server does about it.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::{Error, Result};

/// How much harm a tool can do.
///
/// There is no `Protected`: an operation that must never reach a model is not a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Changes nothing. Allowed by default.
    Read,
    /// Changes something. Needs confirming by default.
    Write,
    /// Can do lasting damage. Denied by default, and never runs without the user's own answer.
    Dangerous,
}

/// What happens when a tool of some tier is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// It runs.
    Allow,
    /// It runs when the call has `"confirm": true`, or the user says yes.
    Confirm,
    /// It runs only when the user says yes. A model can set `confirm` itself, so that is ignored.
    Ask,
    /// It is absent from the list and cannot be called.
    Deny,
}

impl Tier {
    pub(crate) const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Dangerous];

    /// The rules that this tier may have. The first is its default.
    pub(crate) fn rules(self) -> &'static [Rule] {
        match self {
            Self::Read => &[Rule::Allow, Rule::Deny],
            Self::Write => &[Rule::Confirm, Rule::Allow, Rule::Ask, Rule::Deny],
            Self::Dangerous => &[Rule::Deny, Rule::Ask],
        }
    }

    pub(crate) fn mutates(self) -> bool {
        self != Self::Read
    }

    fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Dangerous => "dangerous",
        }
    }
}

impl Rule {
    pub(crate) fn or_stricter(self, other: Option<Self>) -> Self {
        other
            .filter(|other| *other as u8 > self as u8)
            .unwrap_or(self)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl FromStr for Tier {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut tiers = Self::ALL.into_iter();
        let tier = tiers.find(|tier| tier.name().eq_ignore_ascii_case(text));
        tier.ok_or_else(|| {
            let message = format!("'{text}' is not a tier: choose read, write or dangerous");
            Error::new("unknown_tier", message)
        })
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "allow" => Ok(Self::Allow),
            "confirm" => Ok(Self::Confirm),
            "ask" => Ok(Self::Ask),
            "deny" | "hide" => Ok(Self::Deny),
            _ => {
                let message = format!("'{text}' is not a rule: choose allow, confirm, ask or deny");
                Err(Error::new("unknown_rule", message))
            }
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl Serialize for Tier {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
