//! A tool as another server lists it.

use serde_json::Value;

use crate::{Tier, ToolSpec};

/// A tool as another server lists it.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteTool(Value);

impl RemoteTool {
    pub(super) fn new(listed: Value) -> Option<Self> {
        listed["name"].is_string().then_some(Self(listed))
    }

    /// The name that the server knows it by.
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// The whole entry, as the protocol writes it.
    pub fn as_json(&self) -> &Value {
        &self.0
    }

    /// The tier that the server claims: its own if it is built on this crate, `read` if it hints
    /// that the tool only reads, and otherwise `write`. Believe only a server that you trust.
    pub fn claimed_tier(&self) -> Tier {
        let named = self.0["_meta"]["grove/tier"].as_str();
        let hinted = match self.hint("readOnlyHint") {
            Some(true) => Tier::Read,
            _ => Tier::Write,
        };
        named.and_then(|name| name.parse().ok()).unwrap_or(hinted)
    }

    /// The tool for a [`ToolProvider`](crate::ToolProvider) to offer under this tier, with its
    /// title, description, schemas and hints. `readOnlyHint` follows the tier.
    pub fn to_spec(&self, tier: Tier) -> ToolSpec {
        let tool = &self.0;
        let schema = |key| tool.get(key).filter(|schema| !schema.is_null()).cloned();
        let title = tool["title"]
            .as_str()
            .or(tool["annotations"]["title"].as_str());
        let only_reads = self.hint("readOnlyHint") == Some(true);
        let plain = ToolSpec::new(self.name(), tier);
        ToolSpec {
            title: title.map(str::to_owned),
            description: tool["description"].as_str().unwrap_or_default().to_owned(),
            input_schema: schema("inputSchema").unwrap_or_else(|| plain.input_schema.clone()),
            output_schema: schema("outputSchema"),
            destructive: self.hint("destructiveHint").unwrap_or(!only_reads),
            idempotent: self.hint("idempotentHint").unwrap_or(false),
            closed_world: self.hint("openWorldHint") == Some(false),
            may_only_read: self.hint("readOnlyHint") != Some(false),
            ..plain
        }
    }

    fn hint(&self, name: &str) -> Option<bool> {
        self.0["annotations"][name].as_bool()
    }
}
