//! The tasks of this repository, run as `cargo xtask TASK`. Each has a module.

mod bench;
mod cargo;
mod conformance;
mod fuzz;
mod interop;
mod test;

use clap::Parser;

/// The tasks of this repository.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, doctests included.
    Test,
    /// Replay each server's transcripts.
    Conformance(conformance::Options),
    /// Run our programs against real clients and servers. Needs Node and Python.
    Interop {
        /// Run this suite alone, without the linters.
        suite: Option<String>,
    },
    /// Run a libFuzzer target. Needs a C++ compiler.
    Fuzz(fuzz::Options),
    /// Build in release and run the benchmarks.
    Bench {
        /// Run this suite alone.
        suite: Option<String>,
    },
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test => test::run(),
        Task::Conformance(options) => conformance::run(&options),
        Task::Interop { suite } => interop::run(suite.as_deref()),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Bench { suite } => bench::run(suite.as_deref()),
    }
}
