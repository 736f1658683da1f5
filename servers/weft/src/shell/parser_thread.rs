//! Threads for the shell parser, which recurses deeply and cannot be interrupted.

use std::thread;
use std::time::Duration;

use grove_mcp::{Result, ResultExt};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::parser::{MAX_OPENERS, count_openers, invalid};

const FAILED: &str = "The shell parser failed";
/// A stack takes address space whether or not it is used, so each is sized for its line.
const BASE_STACK_BYTES: usize = 4 << 20;
const STACK_BYTES_PER_OPENER: usize = 128 << 10;
const OPENERS_PER_SLOT: usize = 500;
const DEADLINE: Duration = Duration::from_secs(2);
const SLOT_DEADLINE: Duration = Duration::from_secs(20);

/// These bound the threads, and their stacks to about 1 GiB in all. A thread keeps its slots past
/// the deadline, so that those given up on cannot pile up.
static SLOTS: Semaphore = Semaphore::const_new(16);

/// Runs the check of a text that has this many brackets and keywords.
pub(super) async fn run<T: Send + 'static>(
    openers: usize,
    check: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let count = openers.clamp(1, MAX_OPENERS).div_ceil(OPENERS_PER_SLOT);
    let slots = timeout(SLOT_DEADLINE, SLOTS.acquire_many(count as u32)).await;
    let slots = slots.or_fail("busy", "Earlier command lines are still being checked")?;
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .spawn(move || drop((sender.send(check()), slots)))
        .or_fail("execution_failed", FAILED)?;
    match timeout(DEADLINE, receiver).await {
        Ok(outcome) => outcome.or_fail("execution_failed", FAILED)?,
        Err(_) => Err(invalid("is too intricate to check")),
    }
}

/// Each line is measured for itself: quotes can hide the keywords of `sh -c`'s from the outer one.
pub(super) fn with_stack_for<T: Send>(
    line: &str,
    parse: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let bytes = BASE_STACK_BYTES + count_openers(line) * STACK_BYTES_PER_OPENER;
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(bytes);
        let parser = parser.spawn_scoped(scope, parse);
        let outcome = parser.or_fail("execution_failed", FAILED)?.join();
        outcome.ok().or_fail("execution_failed", FAILED)?
    })
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_check_that_does_not_end_is_given_up_on_and_keeps_its_slot() {
        let release = Arc::new(Barrier::new(2));
        let held = Arc::clone(&release);
        let stuck = run(0, move || Ok(held.wait()));
        let others = join_all((0..100).map(|number| run(0, move || Ok(number))));
        let (stuck, others) = tokio::join!(stuck, others);

        assert!(stuck.unwrap_err().message().contains("too intricate"));
        assert!(others.iter().all(Result::is_ok));
        assert!(SLOTS.available_permits() < 16);
        release.wait();
    }
}
