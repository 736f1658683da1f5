//! Calls every tool with arguments made from its schema, and checks what comes back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::TestClient;
use super::generator::Generator;
use crate::server::Entry;
use crate::{Content, Error, JsonObject, Result, Rule, code, lock};

/// A call that takes longer is dropped, since an argument may well ask a tool to wait.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_SHRINKS: usize = 200;

/// Calls every tool with valid and nearly valid arguments, made from its schema.
///
/// A call is a finding if the tool panics, if its result does not fit its output schema, if a
/// [canary](Self::canary) comes back or reaches the audit log, or if it runs though it was denied
/// or not confirmed. The error shows the smallest arguments that still cause it.
///
/// The tools really run. Give the server a scratch folder and stand-ins for its back ends.
///
/// ```
/// use grove_mcp::{ArgumentFuzzer, TestClient, prelude::*};
///
/// /// The first letter of a name.
/// #[grove_tool(tier = "read")]
/// async fn initial(name: String) -> String {
///     name[..1].to_owned()
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let client = TestClient::new(Server::builder("names", "1.0.0").tool::<initial>())?;
/// let finding = ArgumentFuzzer::new(client).run(100).await.unwrap_err();
/// assert_eq!(finding.message(), r#"initial {"name":""} panicked"#);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ArgumentFuzzer {
    client: TestClient,
    examples: Vec<String>,
    canaries: Vec<String>,
    writes: bool,
}

/// One call, and whether it may run.
struct Trial {
    entry: Arc<Entry>,
    arguments: JsonObject,
    approved: bool,
}

enum Verdict {
    Succeeded,
    Failed,
    Finding(Finding),
}

struct Finding {
    /// What the call did. Smaller arguments have to do the same.
    fault: String,
    evidence: String,
}

impl ArgumentFuzzer {
    /// Fuzzes the tools of this client's server, as its caller. It empties the client's audit log.
    pub fn new(client: TestClient) -> Self {
        Self {
            client,
            examples: Vec::new(),
            canaries: Vec::new(),
            writes: false,
        }
    }

    /// Adds strings to try, such as names and ids that exist. They take a tool past "not found".
    pub fn examples(mut self, examples: impl IntoIterator<Item: Into<String>>) -> Self {
        self.examples.extend(examples.into_iter().map(Into::into));
        self
    }

    /// Adds a secret that you have planted, and that no call may reveal.
    pub fn canary(mut self, secret: impl Into<String>) -> Self {
        self.canaries.push(secret.into());
        self
    }

    /// Lets tools that change something run, by confirming and approving most calls. Without this
    /// they are called only where the call has to be refused. To shrink a finding, a write is
    /// repeated up to 200 times.
    pub fn with_writes(mut self) -> Self {
        self.writes = true;
        self
    }

    /// Calls each tool this many times, with the same arguments on every run, until a finding.
    ///
    /// Gives how often each tool succeeded. One that never did needs [examples](Self::examples).
    pub async fn run(&self, calls: u32) -> Result<BTreeMap<String, u32>> {
        let mut successes = BTreeMap::new();
        let entries = self.client.server.entries().await;
        for round in 0..calls {
            for entry in &entries {
                let name = entry.spec.name();
                let seed = |block| Sha512::digest(format!("{name} {round} {block}"));
                let input = Vec::from_iter((0..4).flat_map(seed));
                let mut generator = Generator::new(&input, &self.examples);
                let succeeded = self.try_tool(entry, &mut generator).await?;
                *successes.entry(name.to_owned()).or_default() += u32::from(succeeded);
            }
        }
        Ok(successes)
    }

    /// Makes the few calls that `input` stands for. Pass it the bytes of a coverage-guided fuzzer.
    pub async fn run_input(&self, input: &[u8]) -> Result<()> {
        let entries = self.client.server.entries().await;
        let mut generator = Generator::new(input, &self.examples);
        for _ in 0..=generator.below(4) {
            if let Some(entry) = entries.get(generator.below(entries.len())) {
                self.try_tool(entry, &mut generator).await?;
            }
        }
        Ok(())
    }

    /// For this repository's fuzzers, which send arguments in their own way. Not part of the API.
    #[doc(hidden)]
    pub fn arguments(schema: &Value, input: &[u8]) -> JsonObject {
        Generator::new(input, &[]).arguments(schema)
    }

    async fn try_tool(&self, entry: &Arc<Entry>, generator: &mut Generator<'_>) -> Result<bool> {
        if entry.spec.tier.mutates() && entry.rule == Rule::Allow && !self.writes {
            return Ok(false);
        }
        let trial = Trial {
            entry: Arc::clone(entry),
            approved: !generator.once_in(4) && self.writes,
            arguments: generator.arguments(&entry.spec.input_schema),
        };
        match self.judge(&trial).await {
            Verdict::Succeeded => Ok(true),
            Verdict::Failed => Ok(false),
            Verdict::Finding(finding) => {
                let first = json!(trial.arguments);
                let (trial, Finding { fault, evidence }) = self.shrink(trial, finding).await;
                let message = format!("{} {} {fault}", entry.spec.name(), json!(trial.arguments));
                let error = Error::new("fuzz_finding", message).with_hint(evidence);
                Err(error.with_detail("before_shrinking", first))
            }
        }
    }

    async fn judge(&self, trial: &Trial) -> Verdict {
        let Entry { spec, rule, .. } = &*trial.entry;
        let mut arguments = trial.arguments.clone();
        let mut client = self.client.clone();
        client.answers.remove(super::APPROVAL_KEY);
        if let Some(key) = trial.entry.confirm_key {
            // Under `ask`, the argument must count for nothing.
            arguments.insert(
                key.to_owned(),
                (trial.approved || *rule == Rule::Ask).into(),
            );
        }
        if trial.approved {
            client = client.approving(true);
        }
        let sent = json!(arguments);
        let call = client.call_json(spec.name(), sent.clone());
        let outcome = tokio::time::timeout(PATIENCE, call).await;
        lock(&client.heard).clear();
        let records = std::mem::take(&mut *lock(&client.records.0));

        let may_run = *rule == Rule::Allow || *rule != Rule::Deny && trial.approved;
        if !may_run && records.iter().any(|it| it["outcome"] != "refused") {
            return Verdict::finding("ran without leave", format!("Its rule is `{rule}`."));
        }
        let result = outcome.unwrap_or_else(|_| Err(Error::cancelled()));
        let reply = match &result {
            Ok(output) => {
                let blocks = Vec::from_iter(output.content.iter().map(Content::to_json));
                json!([blocks, output.structured])
            }
            Err(error) => error.to_json(),
        };
        let places = [("The reply", reply), ("The audit log", records.into())];
        for canary in self.canaries.iter().filter(|it| !holds(&sent, it)) {
            if let Some((place, _)) = places.iter().find(|(_, shown)| holds(shown, canary)) {
                let advice = "To have a secret redacted, call `builder.secrets().add(..)`.";
                return Verdict::finding(
                    "revealed a canary",
                    format!("{place} has {canary:?}. {advice}"),
                );
            }
        }
        match result {
            Err(error) if error.code() == code::INTERNAL_ERROR => {
                Verdict::finding("panicked", error.causes().unwrap_or_default())
            }
            Ok(output) if !output.is_error => {
                judge_result(spec.output_schema.as_ref(), output.structured)
            }
            _ => Verdict::Failed,
        }
    }

    async fn shrink(&self, mut trial: Trial, mut finding: Finding) -> (Trial, Finding) {
        let mut candidates = smaller(&trial.arguments);
        for _ in 0..MAX_SHRINKS {
            let Some(candidate) = candidates.pop() else {
                break;
            };
            let before = std::mem::replace(&mut trial.arguments, candidate);
            match self.judge(&trial).await {
                // After a panic under a lock, any arguments would seem to cause one.
                Verdict::Finding(it)
                    if it.fault == finding.fault && !it.evidence.contains("PoisonError") =>
                {
                    (finding, candidates) = (it, smaller(&trial.arguments));
                }
                _ => trial.arguments = before,
            }
        }
        (trial, finding)
    }
}

impl Verdict {
    fn finding(fault: impl Into<String>, evidence: impl ToString) -> Self {
        Self::Finding(Finding {
            fault: fault.into(),
            evidence: evidence.to_string(),
        })
    }
}

fn judge_result(schema: Option<&Value>, result: Option<Value>) -> Verdict {
    // Compiled for each call, since a provider's tools can change.
    let validator = match schema.map(|schema| jsonschema::options().offline().build(schema)) {
        None => return Verdict::Succeeded,
        Some(Ok(validator)) => validator,
        Some(Err(error)) => return Verdict::finding("has an unusable output schema", error),
    };
    match validator.validate(&result.unwrap_or_default()) {
        Ok(()) => Verdict::Succeeded,
        Err(error) => {
            let rule = error.schema_path();
            Verdict::finding(
                format!("gave a result that breaks its output schema at {rule}"),
                &error,
            )
        }
    }
}

fn holds(value: &Value, secret: &str) -> bool {
    match value {
        Value::String(text) => text.contains(secret),
        Value::Array(items) => items.iter().any(|item| holds(item, secret)),
        Value::Object(members) => {
            (members.iter()).any(|(name, member)| name.contains(secret) || holds(member, secret))
        }
        _ => false,
    }
}

/// The arguments with one of them left out or cut down. The smallest of each come last.
fn smaller(arguments: &JsonObject) -> Vec<JsonObject> {
    let mut candidates = Vec::new();
    for (name, value) in arguments {
        let parts: Vec<Value> = match value {
            Value::String(text) if !text.is_empty() => {
                let (start, end) = text.split_at(text.floor_char_boundary(text.len() / 2));
                let parts = [end, start, ""].into_iter();
                parts.filter(|it| it != text).map(Value::from).collect()
            }
            Value::Array(items) if !items.is_empty() => {
                vec![json!(items[1..]), json!(items[..items.len() / 2])]
            }
            _ => Vec::new(),
        };
        for part in parts.into_iter().map(Some).chain([None]) {
            let mut candidate = arguments.clone();
            match part {
                Some(part) => candidate[name] = part,
                None => _ = candidate.shift_remove(name),
            }
            candidates.push(candidate);
        }
    }
    candidates
}
