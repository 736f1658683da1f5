//! Sends logs and panics to stderr, redacted.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::Secrets;

/// Leaves alone a server that has set up its own logging.
pub(super) fn init(secrets: Secrets, level: LevelFilter) {
    let configured = std::env::var("RUST_LOG")
        .ok()
        .and_then(|targets| targets.parse().ok());
    // rmcp warns of every error that a client is sent.
    let default = || {
        Targets::new()
            .with_default(level)
            .with_target("rmcp", LevelFilter::ERROR)
    };
    let stderr = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(move || Redacted(secrets.clone()));
    let subscriber = tracing_subscriber::registry()
        .with(stderr)
        .with(configured.unwrap_or_else(default));
    if subscriber.try_init().is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            let backtrace = std::backtrace::Backtrace::capture();
            tracing::error!("{panic}\n{backtrace}");
        }));
    }
}

/// Each event comes in one write, so a secret is never split between two.
struct Redacted(Secrets);

impl Write for Redacted {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(self.0.redact(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
