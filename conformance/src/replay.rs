//! The entry to the library: which server, which cases, which revisions.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::bless::{self, Edits};
use crate::case::{self, Case};
use crate::{Error, Outcome, Report, Revision, player};

/// Replays every transcript under `path` against the server `program`.
///
/// # Panics
///
/// If a case fails or cannot be run, with the report as the message.
#[track_caller]
pub fn assert_replays(path: impl AsRef<Path>, program: impl Into<PathBuf>) {
    match Replay::new(program).run([path]) {
        Ok(report) => assert!(report.passed(), "\n{report}"),
        Err(error) => panic!("{error}"),
    }
}

/// A server, and how to replay transcripts against it.
///
/// ```no_run
/// # use grove_conformance::Replay;
/// let report = Replay::new("python3").args(["server.py"]).run(["transcripts"])?;
/// assert!(report.passed(), "{report}");
/// # Ok::<(), grove_conformance::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Replay {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) timeout: Duration,
    pub(crate) interrupt: Arc<AtomicBool>,
    revisions: Vec<Revision>,
    bless: bool,
}

impl Replay {
    /// A server that speaks on its standard streams. It is started afresh for each case.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            timeout: Duration::from_secs(20),
            interrupt: Arc::default(),
            revisions: Vec::new(),
            bless: false,
        }
    }

    /// Arguments for the server, which go before those of a case. They may hold built-in
    /// placeholders. One that names a file in the current folder is made absolute.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// A variable for the server, which otherwise inherits only `PATH`. The value may hold
    /// built-in placeholders.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The revisions for cases that name none. By default, the newest of each era.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        self.revisions.extend(revisions);
        self
    }

    /// How long each step may take, in cases that do not say. By default, 20 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Whether to rewrite expectations to what the server does. An error if `CI` is set.
    pub fn bless(mut self, bless: bool) -> Self {
        self.bless = bless;
        self
    }

    /// Once `flag` is true, the server is stopped and the run ends with an error. For a signal
    /// handler, since the server has its own process group and gets no Ctrl-C.
    pub fn interrupted_by(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = flag;
        self
    }

    /// Replays each file, and the `.transcript` files below each folder. All are read first.
    pub fn run(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Report, Error> {
        if self.bless {
            bless::refuse_under_ci()?;
        }
        let mut cases = Vec::new();
        for path in paths {
            for file in case::find(path.as_ref())? {
                cases.push(Case::load(&file)?);
            }
        }
        let mut outcomes = Vec::new();
        for case in cases {
            outcomes.extend(self.run_case(case)?);
        }
        Ok(Report { outcomes })
    }

    fn run_case(&self, mut case: Case) -> Result<Vec<Outcome>, Error> {
        let revisions = match (&case.settings.revisions[..], &self.revisions[..]) {
            ([], []) => vec![Revision::LEGACY, Revision::MODERN],
            ([], chosen) | (chosen, _) => chosen.to_vec(),
        };
        let mut blessed = false;
        if self.bless {
            let mut edits = Edits::default();
            // Whatever stops this pass also stops the ones below, which report it.
            player::play(self, &case, revisions[0], Some(&mut edits))?;
            if let Some(revised) = edits.save(&case)? {
                (case, blessed) = (revised, true);
            }
        }
        let outcomes = revisions.into_iter().map(|revision| {
            let start = Instant::now();
            Ok(Outcome {
                failure: player::play(self, &case, revision, None)?,
                duration: start.elapsed(),
                path: case.path.clone(),
                revision,
                blessed,
            })
        });
        outcomes.collect()
    }
}
