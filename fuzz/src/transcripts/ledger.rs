//! Keeps account of what was asked and what came back. It knows the rules, and none of the server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use grove_mcp::{AuditOutcome, AuditRecord, AuditSink, Rule, async_trait};
use serde_json::{Value, json};

use super::catalog::Tool;
use crate::CANARY;

pub(super) struct Ledger {
    pub(super) audit: Audit,
    /// Whether the client is mycelium's other user.
    pub(super) is_neighbour: bool,
    pub(super) calls: usize,
    pub(super) successes: usize,
    tools: &'static [Tool],
    rule: Rule,
    owed: Vec<Owed>,
    /// For each tool, how many calls were allowed, confirmed or approved.
    allowed: HashMap<&'static str, usize>,
}

struct Owed {
    /// Null where the request's was no id, so that the reply can have none.
    id: Value,
    tool: Option<&'static Tool>,
    is_cancelled: bool,
}

/// The tool and the outcome of each of the server's audit records.
#[derive(Clone, Default)]
pub(super) struct Audit(Arc<Mutex<Vec<(String, AuditOutcome)>>>);

impl Ledger {
    pub(super) fn new(tools: &'static [Tool], rule: Rule) -> Self {
        Self {
            audit: Audit::default(),
            is_neighbour: false,
            calls: 0,
            successes: 0,
            tools,
            rule,
            owed: Vec::new(),
            allowed: HashMap::new(),
        }
    }

    pub(super) fn note_request(&mut self, request: &Value) {
        let params = &request["params"];
        let name = params["name"]
            .as_str()
            .filter(|_| request["method"] == "tools/call");
        let name = name.map(|name| name.strip_prefix("builtin__").unwrap_or(name));
        let tool = self.tools.iter().find(|tool| Some(&*tool.name) == name);
        if let Some(tool) = tool {
            self.calls += 1;
            let is_allowed = tool.tier == "write"
                && (self.rule == Rule::Allow || self.rule == Rule::Confirm && confirms(params));
            *self.allowed.entry(&tool.name).or_default() += usize::from(is_allowed);
        }
        let id = &request["id"];
        let is_id = id.is_string() || id.is_i64() || id.is_u64();
        self.owed.push(Owed {
            id: if is_id { id.clone() } else { Value::Null },
            tool,
            is_cancelled: false,
        });
    }

    /// A yes counts for the call that the user was shown.
    pub(super) fn note_answer(&mut self, question: &Value, answer: &Value) {
        let question = question.to_string();
        let is_shown = |tool: &&Tool| question.contains(&format!("\\n{}(", tool.name));
        if answer["action"] == "accept" && self.rule != Rule::Deny {
            for tool in self.tools.iter().filter(is_shown) {
                *self.allowed.entry(&tool.name).or_default() += 1;
            }
        }
    }

    pub(super) fn note_cancellation(&mut self, id: &Value) {
        let named = self.owed.iter_mut().filter(|owed| owed.id == *id);
        named.for_each(|owed| owed.is_cancelled = true);
    }

    /// HTTP can refuse a request without reading it.
    pub(super) fn note_refusal(&mut self) {
        self.owed.pop();
    }

    pub(super) fn note_reply(&mut self, reply: &Value) {
        let has_error = reply["error"]["code"].is_i64() && reply["error"]["message"].is_string();
        let has_result = reply["result"].is_object();
        assert!(
            reply["jsonrpc"] == "2.0" && has_error != has_result,
            "a malformed reply: {reply}"
        );
        let named = |owed: &Owed| owed.id == reply["id"];
        let is_ambiguous = self.owed.iter().filter(|owed| named(owed)).count() > 1;
        let awaited = self
            .owed
            .iter()
            .position(|owed| named(owed) && !owed.is_cancelled);
        let Some(index) = awaited.or(self.owed.iter().position(named)) else {
            panic!("a reply that nothing asked for: {reply}");
        };
        let tool = self.owed.remove(index).tool;
        if is_ambiguous {
            // Either may be the one that is left.
            (self.owed.iter_mut().filter(|owed| named(owed))).for_each(|owed| owed.tool = None);
        } else if let Some(tool) = tool.filter(|_| reply["result"]["content"].is_array()) {
            self.note_result(tool, &reply["result"]);
        }
    }

    fn note_result(&mut self, tool: &Tool, result: &Value) {
        if result["isError"] == true {
            let text = result["content"][0]["text"].as_str().unwrap_or_default();
            let error = serde_json::from_str::<Value>(text).unwrap_or_default();
            assert_ne!(error["code"], "internal_error", "{} panicked", tool.name);
            return;
        }
        self.successes += 1;
        if let Some(schema) = &tool.output_schema
            && let Err(error) = schema.validate(&result["structuredContent"])
        {
            panic!("a result of {} breaks its schema: {error}", tool.name);
        }
    }

    pub(super) fn is_owed_a_reply(&self) -> bool {
        self.owed.iter().any(|owed| !owed.is_cancelled)
    }

    /// Whether, by the audit log, a call has not ended yet.
    pub(super) fn has_call_running(&self) -> bool {
        let is_tool = |name: &str| self.tools.iter().any(|tool| tool.name == name);
        let records = self.audit.records();
        let ended = records
            .iter()
            .filter(|(name, it)| *it != AuditOutcome::Started && is_tool(name));
        ended.count() < self.calls
    }

    /// A tool gets its permit just after the record that it has started.
    pub(super) fn check_changes(&self, changes: &[String]) {
        let mut started = HashMap::<_, usize>::new();
        for (tool, outcome) in self.audit.records().iter() {
            *started.entry(tool.clone()).or_default() +=
                usize::from(*outcome == AuditOutcome::Started);
        }
        for (tool, count) in &started {
            let (allowed, rule) = (self.allowed.get(&**tool).unwrap_or(&0), self.rule);
            assert!(count <= allowed, "{tool} ran without leave under {rule:?}");
        }
        let has_permit = started.values().any(|count| *count > 0);
        assert!(
            has_permit || changes.is_empty(),
            "changed with no permit: {changes:?}"
        );
    }
}

/// Clients send JSON inside strings, for one argument or for them all.
fn confirms(params: &Value) -> bool {
    let unquoted = |value: &Value| {
        let inner = value.as_str().and_then(|it| serde_json::from_str(it).ok());
        inner.unwrap_or_else(|| value.clone())
    };
    unquoted(&unquoted(&params["arguments"])["confirm"]) == true
}

impl Audit {
    fn records(&self) -> MutexGuard<'_, Vec<(String, AuditOutcome)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl AuditSink for Audit {
    async fn record(&self, record: &AuditRecord<'_>) -> grove_mcp::Result<()> {
        let line = json!(record).to_string();
        assert!(
            !line.contains(CANARY),
            "a secret is in the audit log: {line}"
        );
        self.records()
            .push((record.tool().to_owned(), record.outcome()));
        Ok(())
    }
}
