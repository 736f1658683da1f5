//! Threads for the shell parser, which recurses deeply and cannot be interrupted.

use std::thread;
use std::time::Duration;

use grove_mcp::{Result, ResultExt};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

use super::parser::invalid;

const STACK_BYTES: usize = 512 << 20;
const DEADLINE: Duration = Duration::from_secs(2);

/// A thread keeps its slot past the deadline, so that those given up on cannot pile up.
static SLOTS: Semaphore = Semaphore::const_new(8);

pub(super) async fn run<T: Send + 'static>(
    check: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    const FAILED: &str = "The shell parser failed";
    let slot = timeout(DEADLINE, SLOTS.acquire()).await;
    let slot = slot.or_fail("busy", "Earlier command lines are still being checked")?;
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop((sender.send(check()), slot)))
        .or_fail("execution_failed", FAILED)?;
    match timeout(DEADLINE, receiver).await {
        Ok(outcome) => outcome.or_fail("execution_failed", FAILED)?,
        Err(_) => Err(invalid("is too intricate to check")),
    }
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
        let stuck = run(move || Ok(held.wait()));
        let others = join_all((0..100).map(|number| run(move || Ok(number))));
        let (stuck, others) = tokio::join!(stuck, others);

        assert!(stuck.unwrap_err().message().contains("too intricate"));
        assert!(others.iter().all(Result::is_ok));
        assert!(SLOTS.available_permits() < 8);
        release.wait();
    }
}
