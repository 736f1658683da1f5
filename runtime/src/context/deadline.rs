//! A deadline that stands still while the client is being asked something.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::lock;

#[derive(Default)]
pub(crate) struct Deadline(Mutex<Option<Box<Questions>>>);

struct Questions {
    keys: HashSet<String>,
    open: usize,
    counted_to: Instant,
    /// How long at least one has been open.
    waited: Duration,
}

/// A question that is open until this is dropped.
pub(super) struct Pause<'a>(&'a Deadline);

impl Deadline {
    /// Ends when the call has had this much time of its own, from now.
    pub(crate) async fn elapse(&self, allowed: Duration) {
        let waited = || self.update(|questions| questions.waited);
        let (start, earlier) = (Instant::now(), waited());
        let mut left = allowed;
        while !left.is_zero() {
            sleep(left).await;
            left = (allowed.saturating_add(waited() - earlier)).saturating_sub(start.elapsed());
        }
    }

    /// Gives `None` if the call has used this key before.
    pub(super) fn pause_for(&self, key: &str) -> Option<Pause<'_>> {
        self.update(|questions| {
            let is_new = questions.keys.insert(key.to_owned());
            questions.open += usize::from(is_new);
            is_new.then(|| Pause(self))
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Questions) -> T) -> T {
        let mut questions = lock(&self.0);
        let now = Instant::now();
        let questions = questions.get_or_insert_with(|| {
            Box::new(Questions {
                keys: HashSet::new(),
                open: 0,
                counted_to: now,
                waited: Duration::ZERO,
            })
        });
        if questions.open > 0 {
            questions.waited += now - questions.counted_to;
        }
        questions.counted_to = now;
        change(questions)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.update(|questions| questions.open -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_spent_on_questions_is_given_back_once() {
        let deadline = Deadline::default();
        let start = Instant::now();
        let wait = async |key, seconds| {
            let _open = deadline.pause_for(key);
            sleep(Duration::from_secs(seconds)).await;
        };
        tokio::join!(
            wait("one", 100),
            wait("two", 30),
            deadline.elapse(Duration::from_secs(7))
        );
        assert_eq!(start.elapsed().as_secs(), 107);
    }
}
