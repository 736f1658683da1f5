//! The bound on every wait.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::error::Stop;
use crate::{Error, Replay};

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Deadline<'a> {
    start: Instant,
    limit: Duration,
    pause: Duration,
    interrupt: &'a AtomicBool,
}

impl<'a> Deadline<'a> {
    pub(super) fn after(limit: Duration, replay: &'a Replay) -> Self {
        Self {
            start: Instant::now(),
            limit,
            pause: Duration::from_millis(1),
            interrupt: &replay.interrupt,
        }
    }

    pub(super) fn has_passed(&self) -> Result<bool, Error> {
        if self.interrupt.load(Ordering::Relaxed) {
            return Err(Error::new("interrupted"));
        }
        Ok(self.start.elapsed() >= self.limit)
    }

    /// Waits before the next attempt of a poll, a little longer each time.
    pub(super) fn pause_or_fail(&mut self, reason: &str) -> Result<(), Stop> {
        if self.has_passed()? {
            return Err(format!("after polling for {self}, {reason}").into());
        }
        thread::sleep(self.pause);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}

impl fmt::Display for Deadline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.limit)
    }
}
