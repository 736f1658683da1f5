//! A deadline that stands still while the client is being asked something.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::lock;

#[derive(Default)]
pub(crate) struct Patience(Mutex<Option<Box<Waits>>>);

struct Waits {
    keys: HashSet<String>,
    open: usize,
    counted_to: Instant,
    uncredited: Duration,
}

/// A question that is open until this is dropped.
pub(super) struct Waiting<'a>(&'a Patience);

impl Patience {
    /// Ends when the call has had this much time of its own.
    pub(crate) async fn run_out(&self, allowed: Duration) {
        // What was spent on approval, before the tool began.
        self.update(|waits| waits.uncredited = Duration::ZERO);
        let mut left = allowed;
        while !left.is_zero() {
            sleep(left).await;
            left = self.update(|waits| std::mem::take(&mut waits.uncredited));
        }
    }

    /// Gives `None` if the call has used this key before.
    pub(super) fn wait_for(&self, key: &str) -> Option<Waiting<'_>> {
        self.update(|waits| {
            let is_new = waits.keys.insert(key.to_owned());
            waits.open += usize::from(is_new);
            is_new.then(|| Waiting(self))
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Waits) -> T) -> T {
        let now = Instant::now();
        let mut waits = lock(&self.0);
        let waits = waits.get_or_insert_with(|| {
            Box::new(Waits {
                keys: HashSet::new(),
                open: 0,
                counted_to: now,
                uncredited: Duration::ZERO,
            })
        });
        if waits.open > 0 {
            waits.uncredited += now - waits.counted_to;
        }
        waits.counted_to = now;
        change(waits)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.update(|waits| waits.open -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_spent_on_questions_is_given_back_once() {
        let patience = Patience::default();
        let start = Instant::now();
        let wait = async |key, seconds| {
            let _open = patience.wait_for(key);
            sleep(Duration::from_secs(seconds)).await;
        };
        tokio::join!(
            wait("one", 100),
            wait("two", 30),
            patience.run_out(Duration::from_secs(7))
        );
        assert_eq!(start.elapsed().as_secs(), 107);
    }
}
