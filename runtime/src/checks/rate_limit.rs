//! Limits how often each caller may call.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota};

use crate::{Caller, Error, Result, ToolSpec};

const CALLS_BETWEEN_SWEEPS: u32 = 1 << 16;

/// Decides whether a caller may make another call. Implement it to share limits between replicas.
#[async_trait]
pub trait RateLimiter: Send + Sync + 'static {
    /// Counts the call, or refuses it with [`Error::rate_limited`].
    async fn admit(&self, caller: &Caller, tool: &ToolSpec) -> Result<()>;
}

/// A limit for each caller, kept in this process.
#[derive(Debug)]
pub struct RateLimit {
    callers: DefaultKeyedRateLimiter<String>,
    calls: AtomicU32,
}

impl RateLimit {
    /// Allows this many calls at once, and refills evenly over a minute.
    pub fn per_minute(calls: NonZeroU32) -> Self {
        Self {
            callers: DefaultKeyedRateLimiter::keyed(Quota::per_minute(calls)),
            calls: AtomicU32::new(0),
        }
    }
}

#[async_trait]
impl RateLimiter for RateLimit {
    async fn admit(&self, caller: &Caller, _: &ToolSpec) -> Result<()> {
        // A caller whose allowance is full again need not be remembered.
        if self
            .calls
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(CALLS_BETWEEN_SWEEPS)
        {
            self.callers.retain_recent();
        }
        self.callers
            .check_key(&caller.id().to_owned())
            .map_err(|refusal| {
                Error::rate_limited(refusal.wait_time_from(self.callers.clock().now()))
            })
    }
}
