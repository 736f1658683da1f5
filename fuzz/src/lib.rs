//! The fuzz targets, as functions that panic on a finding. `docs/fuzzing.md` says what each checks.

mod arguments;
mod dice;
mod parsers;
mod recorder;
mod sandbox;
mod stage;
mod subject;
mod transcripts;

use crate::subject::Subject;
pub use crate::transcripts::successes_as_recorded;

/// Begins every secret that is planted. Nothing that holds it may come back from a server.
const CANARY: &str = "qzj7canary4vxk";

/// Every target. Each has a folder of the same name in `seeds`.
pub static TARGETS: [Target; 14] = [
    Target::new("arguments", arguments::run),
    Target::new("dawg", |input| transcripts::run(Subject::Dawg, input)),
    Target::new("git-output", parsers::git_output::run),
    Target::new("grove", |input| transcripts::run(Subject::Grove, input)),
    Target::new("jira-document", parsers::jira_document::run),
    Target::new("mycelium", |input| {
        transcripts::run(Subject::Mycelium, input)
    }),
    Target::new("redirect", parsers::redirect::run),
    Target::new("sql", parsers::sql::run),
    Target::new("transcript-reader", parsers::transcript_reader::run),
    Target::new("weft", |input| transcripts::run(Subject::Weft, input)),
    Target::new("weft-command", parsers::weft_command::run),
    Target::new("weft-path", parsers::weft_path::run),
    Target::new("weft-url", parsers::weft_url::run),
    Target::new("wire", parsers::wire::run),
];

/// Always has a finding, to show that one would be saved.
static DRILL: Target = Target::new("drill", |_| panic!("this is a drill"));

/// One thing to fuzz.
#[derive(Debug)]
pub struct Target {
    /// What `cargo xtask fuzz` calls it.
    pub name: &'static str,
    examine: fn(&[u8]),
}

impl Target {
    const fn new(name: &'static str, examine: fn(&[u8])) -> Self {
        Self { name, examine }
    }

    /// The target of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().chain([&DRILL]).find(|it| it.name == name)
    }

    /// Tries one input in the sandbox, and panics on a finding.
    pub fn run(&self, input: &[u8]) {
        let (examine, input) = (self.examine, input.to_vec());
        sandbox::run(move || examine(&input));
    }
}
