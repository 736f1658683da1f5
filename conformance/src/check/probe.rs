//! Runs each probe against a new server, so that no finding is the echo of an earlier one.

use std::time::Duration;

use super::client::{Client, Halt};
use super::{Check, Finding, Findings, Severity};
use crate::{Error, Revision};

/// How long a server has to exit once its input has closed.
pub(super) const EXIT: Duration = Duration::from_secs(2);

/// After this many timeouts the remaining probes are skipped, which bounds the whole check.
const MAX_TIMEOUTS: usize = 3;

pub(super) struct Prober<'a> {
    check: &'a Check,
    pub(super) findings: Findings,
    timeouts: usize,
    /// The server does not exit by itself, so waiting for that again would be wasted.
    lingers: bool,
}

/// One conversation, and what has been found in it.
pub(super) struct Probe<'a> {
    pub(super) client: Client<'a>,
    pub(super) subject: &'static str,
    /// What it means if the server stops answering.
    pub(super) halting: Severity,
    found: Vec<Finding>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(check: &'a Check) -> Self {
        Self {
            check,
            findings: Findings {
                revisions: Vec::new(),
                list: Vec::new(),
            },
            timeouts: 0,
            lingers: false,
        }
    }

    /// Gives what `converse` returns, or nothing if it did not reach its end.
    pub(super) fn run<T>(
        &mut self,
        subject: &'static str,
        revision: Revision,
        converse: impl FnOnce(&mut Probe) -> Result<T, Halt>,
    ) -> Result<Option<T>, Error> {
        if self.timeouts >= MAX_TIMEOUTS {
            let detail = format!("the server has already timed out {MAX_TIMEOUTS} times");
            self.note(Severity::Broken, "the remaining probes", revision, detail);
            return Ok(None);
        }
        (self.check.announce)(subject, revision);
        let mut probe = Probe {
            client: Client::start(self.check, revision)?,
            subject,
            halting: Severity::Broken,
            found: Vec::new(),
        };
        let outcome = converse(&mut probe);
        if outcome.is_ok() && !self.lingers {
            // A server that is always killed may leave a lock that stops the next one.
            self.lingers = matches!(probe.client.hang_up(EXIT), Halt::Silent(_));
        }
        if let Some(line) = probe.client.noise.take() {
            let is_known = self.findings.list.iter().any(|it| it.subject == "stdout");
            if !is_known {
                let detail = format!("only JSON-RPC messages may go here, but it wrote: {line}");
                self.note(Severity::Broken, "stdout", revision, detail);
            }
        }
        let stderr = probe.client.stop();
        (probe.found.into_iter()).for_each(|finding| self.findings.add(finding));
        let detail = match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Halt::Harness(error)) => return Err(error),
            Err(Halt::Flooded) => "the server flooded its output".to_owned(),
            Err(Halt::Ended { how: detail, .. } | Halt::Unusable(detail)) => detail,
            Err(Halt::Silent(detail)) => {
                self.timeouts += usize::from(probe.halting == Severity::Broken);
                detail
            }
        };
        let finding = finding(probe.halting, probe.subject, revision, detail);
        self.findings.add(Finding { stderr, ..finding });
        Ok(None)
    }

    pub(super) fn note(
        &mut self,
        severity: Severity,
        subject: &'static str,
        revision: Revision,
        detail: impl Into<String>,
    ) {
        (self.findings).add(finding(severity, subject, revision, detail.into()));
    }
}

impl Probe<'_> {
    pub(super) fn broken(&mut self, detail: impl Into<String>) {
        self.note(Severity::Broken, detail);
    }

    pub(super) fn advise(&mut self, detail: impl Into<String>) {
        self.note(Severity::Advice, detail);
    }

    pub(super) fn note(&mut self, severity: Severity, detail: impl Into<String>) {
        let revision = self.client.revision;
        (self.found).push(finding(severity, self.subject, revision, detail.into()));
    }
}

fn finding(
    severity: Severity,
    subject: &'static str,
    revision: Revision,
    detail: String,
) -> Finding {
    Finding {
        severity,
        subject,
        detail,
        revisions: vec![revision],
        stderr: String::new(),
    }
}
