//! One run of the fuzzer: its calls, and the search for the call that is behind a finding.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::panics::{Panic, PanicWatch};
use super::trial::{Finding, PANICKED, Trial, TrialOutcome, smaller};
use super::{ArgumentFuzzer, transcript};
use crate::{Error, Result};

const MAX_SHRINKS: usize = 200;
/// How many calls back the cause of a panic in the background is looked for.
const RECENT_TRIALS: usize = 32;
/// How long work that a call leaves behind is given to panic.
const GRACE: Duration = Duration::from_millis(25);
/// How often a call has to be followed by a panic on a plain thread to count as its cause.
const CONFIRMATIONS: u32 = 5;
/// A place whose panics were found this often to be unrelated is not looked into again.
const MAX_ACQUITTALS: u32 = 3;

/// Held shared for a call, and alone to trace a panic, so that other fuzzers in the process cause
/// none meanwhile.
static TURN: RwLock<()> = RwLock::const_new(());

pub(super) struct Campaign<'a> {
    fuzzer: &'a ArgumentFuzzer,
    watch: Arc<PanicWatch>,
    /// The newest first.
    recent: VecDeque<Trial>,
    acquittals: HashMap<String, u32>,
    pub(super) successes: BTreeMap<String, u32>,
}

impl<'a> Campaign<'a> {
    pub(super) fn new(fuzzer: &'a ArgumentFuzzer) -> Self {
        Self {
            fuzzer,
            watch: PanicWatch::start(),
            recent: VecDeque::new(),
            acquittals: HashMap::new(),
            successes: BTreeMap::new(),
        }
    }

    /// Makes the call, and gives the time that it took. A finding is the error.
    pub(super) async fn attempt(&mut self, trial: Trial) -> Result<Duration> {
        let turn = TURN.read().await;
        let start = Instant::now();
        let outcome = self.call(&trial).await;
        let took = start.elapsed();
        drop(turn);
        if let TrialOutcome::Finding(finding) = outcome {
            return Err(self.report(trial, finding, None).await);
        }
        self.recent.truncate(RECENT_TRIALS - 1);
        self.recent.push_front(trial);
        self.check_panics().await.map(|()| took)
    }

    /// Waits for what the last calls have left running.
    pub(super) async fn finish(&mut self) -> Result<()> {
        pause(GRACE).await;
        self.check_panics().await
    }

    async fn call(&mut self, trial: &Trial) -> TrialOutcome {
        let outcome = trial.run(&self.fuzzer.client, &self.fuzzer.canaries).await;
        if matches!(outcome, TrialOutcome::Succeeded)
            && trial.subject.tool().is_some()
            && let Some(count) = self.successes.get_mut(&trial.subject.name)
        {
            *count += 1;
        }
        // Lets a task that the call has spawned take its first step.
        tokio::task::yield_now().await;
        outcome
    }

    async fn check_panics(&mut self) -> Result<()> {
        for panic in self.watch.take() {
            let acquittals = self.acquittals.get(&panic.location).copied().unwrap_or(0);
            if acquittals >= MAX_ACQUITTALS && !panic.is_own {
                continue;
            }
            let _alone = TURN.write().await;
            if let Some((trial, finding)) = self.cause_of(&panic).await {
                return Err(self.report(trial, finding, Some(&panic)).await);
            }
            if let Some(last) = self.recent.front().filter(|_| panic.is_own) {
                let mut finding = finding_of(&panic, false);
                finding.evidence +=
                    "\nIt did not happen again, so an earlier call may be the cause.";
                return Err(self.error(last, &finding));
            }
            self.acquittals.insert(panic.location, acquittals + 1);
        }
        Ok(())
    }

    /// The recent call that brings the panic about when it is repeated.
    async fn cause_of(&mut self, panic: &Panic) -> Option<(Trial, Finding)> {
        if !self.is_quiet(panic, GRACE).await {
            return None;
        }
        // A panic that does not recur after all of them saves a wait after each.
        let recent = Vec::from(self.recent.clone());
        let start = Instant::now();
        let mut repeated = Vec::new();
        for trial in recent {
            if start.elapsed() > self.fuzzer.time_budget {
                break;
            }
            self.call(&trial).await;
            repeated.push(trial);
        }
        pause(GRACE).await;
        self.watch.take_like(panic)?;
        for trial in repeated {
            if let Some(finding) = self.confirm(&trial, panic).await {
                return Some((trial, finding));
            }
        }
        None
    }

    /// A plain thread does not say whose it is. So its panic has to follow the call each time, and
    /// stay away in the pauses between, which grow so that no steady rhythm can fit them.
    async fn confirm(&mut self, trial: &Trial, panic: &Panic) -> Option<Finding> {
        for round in 1..if panic.is_own { 1 } else { CONFIRMATIONS } {
            let start = std::time::Instant::now();
            self.provoke(trial, panic).await?;
            if !self.is_quiet(panic, start.elapsed() * round).await {
                return None;
            }
        }
        self.provoke(trial, panic).await
    }

    async fn provoke(&mut self, trial: &Trial, panic: &Panic) -> Option<Finding> {
        self.watch.take();
        let call_failed = !matches!(self.call(trial).await, TrialOutcome::Succeeded);
        pause(GRACE).await;
        Some(finding_of(&self.watch.take_like(panic)?, call_failed))
    }

    /// Whether the panic stays away while no call is made, once earlier calls have had their time.
    async fn is_quiet(&self, panic: &Panic, time: Duration) -> bool {
        pause(GRACE).await;
        self.watch.take();
        pause(time).await;
        self.watch.take_like(panic).is_none()
    }

    /// Shrinks the arguments for as long as they cause the same finding, or the same panic.
    async fn report(
        &mut self,
        mut trial: Trial,
        mut finding: Finding,
        panic: Option<&Panic>,
    ) -> Error {
        let (first, start) = (json!(trial.arguments), Instant::now());
        let mut candidates = smaller(&trial.arguments);
        for _ in 0..MAX_SHRINKS {
            let has_time = start.elapsed() < self.fuzzer.time_budget;
            let Some(candidate) = candidates.pop().filter(|_| has_time) else {
                break;
            };
            let before = std::mem::replace(&mut trial.arguments, candidate);
            let again = match panic {
                Some(panic) => self.provoke(&trial, panic).await,
                None => match self.call(&trial).await {
                    TrialOutcome::Finding(again) => Some(again),
                    _ => None,
                },
            };
            // After a panic under a lock, any arguments would seem to cause one.
            match again
                .filter(|it| it.fault == finding.fault && !it.evidence.contains("PoisonError"))
            {
                Some(again) => (finding, candidates) = (again, smaller(&trial.arguments)),
                None => trial.arguments = before,
            }
        }
        self.error(&trial, &finding)
            .with_detail("before_shrinking", first)
    }

    fn error(&self, trial: &Trial, finding: &Finding) -> Error {
        let (label, arguments) = (trial.subject.label(), json!(trial.arguments));
        let error = Error::new(
            "fuzz_finding",
            format!("{label} {arguments} {}", finding.fault),
        );
        let folder = self.fuzzer.findings_folder.as_deref();
        let error = match transcript::write(folder, &self.fuzzer.client, trial, finding) {
            Ok(path) => error.with_detail("transcript", path.to_string_lossy()),
            Err(problem) => error.with_detail("transcript_not_written", problem.to_string()),
        };
        error.with_hint(&finding.evidence)
    }
}

fn finding_of(panic: &Panic, call_failed: bool) -> Finding {
    Finding {
        fault: PANICKED.to_owned(),
        evidence: format!("{}, at {}", panic.message, panic.location),
        call_failed,
    }
}

/// Threads need real time, which passes here even where a test has paused tokio's clock.
async fn pause(time: Duration) {
    let _ = tokio::task::spawn_blocking(move || std::thread::sleep(time)).await;
}
