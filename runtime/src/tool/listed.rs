//! A tool as `tools/list` shows it. It borrows the schemas, which are most of a list.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::{Tier, ToolSpec};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listed<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    pub(crate) input_schema: Cow<'a, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<&'a Value>,
    annotations: Hints,
    #[serde(rename = "_meta")]
    meta: Meta,
}

/// Each is sent, since a client assumes the worst of one that is missing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hints {
    read_only_hint: bool,
    destructive_hint: bool,
    idempotent_hint: bool,
    open_world_hint: bool,
}

#[derive(Serialize)]
struct Meta {
    #[serde(rename = "grove/tier")]
    tier: Tier,
}

impl ToolSpec {
    pub(crate) fn listed(&self) -> Listed<'_> {
        Listed {
            name: &self.name,
            title: self.title.as_deref(),
            description: &self.description,
            input_schema: Cow::Borrowed(&self.input_schema),
            output_schema: self.output_schema.as_ref(),
            annotations: Hints {
                read_only_hint: !self.tier.mutates(),
                destructive_hint: self.destructive || self.tier == Tier::Dangerous,
                idempotent_hint: self.idempotent || !self.tier.mutates(),
                open_world_hint: !self.closed_world,
            },
            meta: Meta { tier: self.tier },
        }
    }
}
