//! Calls all that a server offers with generated arguments, and checks what comes back.

mod campaign;
mod panics;
mod subject;
mod transcript;
mod trial;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha512};

use self::campaign::Campaign;
use self::subject::{Subject, listed};
use self::trial::Trial;
use super::TestClient;
use super::generator::Generator;
use crate::{Error, JsonObject, Result, Rule};

/// A call that takes longer is dropped, since an argument may well ask a tool to wait.
const CALL_DEADLINE: Duration = Duration::from_secs(2);
const DEFAULT_TIME_BUDGET: Duration = Duration::from_secs(10);

/// Calls every tool, prompt, resource and completion with valid and nearly valid arguments.
///
/// A call is a finding if it panics, in a task or thread that it starts too, if its result does not
/// fit its output schema, if a [canary](Self::canary) comes back or reaches the audit log, or if it
/// runs though it was denied or not confirmed. The error shows the smallest arguments that still
/// cause it, and its detail `transcript` names a file for `grove-conformance replay`.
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
    skipped: Vec<String>,
    time_budget: Duration,
    findings_folder: Option<PathBuf>,
}

impl ArgumentFuzzer {
    /// Fuzzes this client's server, as its caller. It empties the client's audit log.
    pub fn new(client: TestClient) -> Self {
        Self {
            client,
            examples: Vec::new(),
            canaries: Vec::new(),
            writes: false,
            skipped: Vec::new(),
            time_budget: DEFAULT_TIME_BUDGET,
            findings_folder: None,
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

    /// Leaves out the tool, prompt or resource of this name. [`run`](Self::run) fails if there is none.
    pub fn skip(mut self, name: impl Into<String>) -> Self {
        self.skipped.push(name.into());
        self
    }

    /// Sets how long the calls to one tool may take in all, in place of 10 s. After that the tool is
    /// called no more, and a line on stderr says so.
    pub fn time_budget(mut self, budget: Duration) -> Self {
        self.time_budget = budget;
        self
    }

    /// Sets where a finding's transcript goes, in place of `fuzz-findings` beside the test program.
    pub fn findings_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.findings_folder = Some(folder.into());
        self
    }

    /// Calls each tool this many times, with the same arguments on every run, until a finding.
    ///
    /// Gives how often each tool succeeded. One that never did needs [examples](Self::examples).
    /// Left out of that are the tools that may not run: those that are denied, skipped or hidden
    /// from the caller, and writes without [`with_writes`](Self::with_writes).
    pub async fn run(&self, calls: u32) -> Result<BTreeMap<String, u32>> {
        let mut subjects = Subject::all(&self.client).await;
        let is_unknown = |name: &&String| subjects.iter().all(|it| it.name != **name);
        if let Some(name) = self.skipped.iter().find(is_unknown) {
            let message = format!("Nothing named `{name}` is there to skip");
            return Err(Error::new(crate::code::NOT_FOUND, message));
        }
        subjects.retain(|subject| self.may_call(subject));
        Subject::add_suggestions(&mut subjects, &self.client).await;
        let offered = listed(&self.client, "tools/list", "tools").await;

        let mut campaign = Campaign::new(self);
        // Where the list is refused, the counts of zero show that nothing was reached.
        let is_offered = |name| offered.is_empty() || offered.iter().any(|it| it["name"] == name);
        let counted = (subjects.iter().filter_map(Subject::tool))
            .filter(|it| it.rule != Rule::Deny && (self.writes || !it.spec.tier.mutates()))
            .map(|it| it.spec.name())
            .filter(|name| is_offered(*name));
        campaign.successes = counted.map(|name| (name.to_owned(), 0)).collect();

        // The rows of a provider's list have a name each, and share one budget.
        let mut spent = BTreeMap::<String, Duration>::new();
        let mut subjects = Vec::from_iter(subjects.into_iter().map(Arc::new));
        for round in 0..calls {
            for subject in &subjects {
                let label = subject.label();
                let account = if subject.is_constant() {
                    "The fixed resources"
                } else {
                    &label
                };
                let spent = spent.entry(account.to_owned()).or_default();
                if *spent > self.time_budget {
                    continue;
                }
                let seed = |block| Sha512::digest(format!("{label} {round} {block}"));
                let input = Vec::from_iter((0..4).flat_map(seed));
                let trial = self.trial(subject, &mut Generator::new(&input, &self.examples));
                *spent += campaign.attempt(trial).await?;
                if *spent > self.time_budget {
                    // Not `eprintln!`, whose output a test shows only if it fails.
                    let (budget, done) = (self.time_budget, round + 1);
                    let _ = writeln!(
                        io::stderr(),
                        "{account} used up the fuzzer's {budget:?} in round {done} of {calls}"
                    );
                }
            }
            subjects.retain(|subject| !subject.is_constant());
        }
        campaign.finish().await?;
        Ok(campaign.successes)
    }

    /// Makes the few calls that `input` stands for. Pass it the bytes of a coverage-guided fuzzer.
    pub async fn run_input(&self, input: &[u8]) -> Result<()> {
        let subjects = Vec::from_iter(Subject::all(&self.client).await.into_iter().map(Arc::new));
        let mut generator = Generator::new(input, &self.examples);
        let mut campaign = Campaign::new(self);
        for _ in 0..=generator.below(4) {
            let subject = subjects.get(generator.below(subjects.len()));
            if let Some(subject) = subject.filter(|it| self.may_call(it)) {
                campaign
                    .attempt(self.trial(subject, &mut generator))
                    .await?;
            }
        }
        Ok(())
    }

    /// For this repository's fuzzers, which send arguments in their own way. Not part of the API.
    #[doc(hidden)]
    pub fn arguments(schema: &Value, input: &[u8]) -> JsonObject {
        Generator::new(input, &[]).arguments(schema)
    }

    fn may_call(&self, subject: &Subject) -> bool {
        let is_unguarded_write =
            (subject.tool()).is_some_and(|it| it.spec.tier.mutates() && it.rule == Rule::Allow);
        !self.skipped.contains(&subject.name) && (self.writes || !is_unguarded_write)
    }

    fn trial(&self, subject: &Arc<Subject>, generator: &mut Generator<'_>) -> Trial {
        Trial {
            subject: Arc::clone(subject),
            approved: !generator.once_in(4) && self.writes,
            arguments: subject.arguments(generator),
        }
    }
}
