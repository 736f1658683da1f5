//! Stands in for another server, under this process's own rules.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::middleware::confirm;
use crate::protocol::{MAX_MESSAGE_BYTES, Revision};
use crate::{
    Client, Context, PermissionFilter, ProviderCall, RemoteTool, Result, ResultGuard, Rule,
    ToolOutput, ToolProvider, ToolSpec, lock,
};

/// The far server holds each tool to its own deadline. This one only ends a wait for a hung server.
const CALL_DEADLINE: Duration = Duration::from_secs(3600);

/// The far server's tools. As a provider's, their calls pass every check and are audited.
pub(crate) struct RelayedTools {
    client: Client,
    permissions: PermissionFilter,
    /// By tool, the far server's confirming argument, where this server's stands in for it.
    confirm_keys: Mutex<HashMap<String, String>>,
}

impl RelayedTools {
    pub(crate) fn new(client: Client, permissions: PermissionFilter) -> Self {
        Self {
            client,
            permissions,
            confirm_keys: Mutex::default(),
        }
    }

    /// If both servers want a call confirmed, once is enough: takes the far one's argument out.
    fn take_confirm_key(&self, spec: &mut ToolSpec) -> Option<String> {
        if !matches!(self.permissions.decide(spec), Rule::Confirm | Rule::Ask) {
            return None;
        }
        let properties = spec.input_schema.get_mut("properties")?.as_object_mut()?;
        let (key, _) = properties
            .iter()
            .find(|(_, schema)| **schema == confirm::schema())?;
        let key = key.clone();
        properties.shift_remove(&key);
        Some(key)
    }
}

#[async_trait]
impl ToolProvider for RelayedTools {
    async fn tools(&self) -> Result<Vec<ToolSpec>> {
        let mut specs = Vec::from_iter(self.client.tools().await?.iter().map(spec_of));
        let keys = specs
            .iter_mut()
            .filter_map(|spec| Some((spec.name.clone(), self.take_confirm_key(spec)?)));
        *lock(&self.confirm_keys) = keys.collect();
        Ok(specs)
    }

    async fn call(&self, mut call: ProviderCall) -> Result<ToolOutput> {
        if let Some(key) = lock(&self.confirm_keys).get(&call.name) {
            call.arguments.insert(key.clone(), true.into());
        }
        self.client.forward(call).await
    }

    async fn changed(&self) {
        self.client.tools_changed().await;
    }
}

/// The far server has capped and redacted each result as its tool needs.
fn spec_of(tool: &RemoteTool) -> ToolSpec {
    let whole = ResultGuard::new(MAX_MESSAGE_BYTES).with_binary_bytes(MAX_MESSAGE_BYTES);
    let spec = tool.to_spec(tool.claimed_tier()).verbatim();
    spec.with_timeout(CALL_DEADLINE).with_result_guard(whole)
}

/// The capability that a method belongs to, if it is passed on as it is.
pub(crate) fn capability_of(method: &str) -> Option<&'static str> {
    match method {
        "prompts/list" | "prompts/get" => Some("prompts"),
        "resources/list" | "resources/templates/list" | "resources/read" => Some("resources"),
        "completion/complete" => Some("completions"),
        _ => None,
    }
}

/// Passes on such a request, and fits its result to the revision of this server's client.
pub(crate) async fn request(
    client: &Client,
    method: &str,
    mut params: Value,
    context: &Context,
    revision: Revision,
) -> Result<Value> {
    remove(&mut params, &["_meta", "requestState", "inputResponses"]);
    let mut result = client.reading_for(context).request(method, params).await?;
    remove(&mut result, &["_meta", "resultType", "ttlMs", "cacheScope"]);
    if revision.is_stateless() {
        result["resultType"] = json!("complete");
        if !matches!(method, "prompts/get" | "completion/complete") {
            result["ttlMs"] = json!(0);
            result["cacheScope"] = json!("private");
        }
    }
    Ok(result)
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(object) = object.as_object_mut() {
        object.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
