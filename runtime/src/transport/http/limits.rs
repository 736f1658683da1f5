//! What a server on the network allows its clients.

use std::time::Duration;

/// The limits of a server on the network. Change a field of the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpLimits {
    /// Open connections, and apart from that, open streams: 10,000.
    pub connections: usize,
    /// Sessions in all, a WebSocket counting as one: 10,000.
    pub sessions: usize,
    /// Sessions of one signed-in caller: 200.
    pub sessions_per_caller: usize,
    /// How long a session lasts with no request and no open stream: 30 minutes.
    pub session_idle: Duration,
    /// How long a connection may be idle, take to send a request, or go without reading: 75 s,
    /// which is above the idle time of the usual proxies.
    pub stall: Duration,
    /// How often a quiet stream is tested for a live peer: 15 s.
    pub keep_alive: Duration,
}

impl Default for HttpLimits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            sessions: 10_000,
            sessions_per_caller: 200,
            session_idle: Duration::from_secs(30 * 60),
            stall: Duration::from_secs(75),
            keep_alive: Duration::from_secs(15),
        }
    }
}

impl HttpLimits {
    /// Makes `MAX` safe to write for "no limit": timers and semaphores overflow on it.
    pub(super) fn within_range(self) -> Self {
        let count = |count: usize| count.min(1 << 24);
        let time =
            |time: Duration| time.clamp(Duration::from_millis(1), Duration::from_hours(24 * 24));
        Self {
            connections: count(self.connections),
            sessions: count(self.sessions),
            sessions_per_caller: self.sessions_per_caller,
            session_idle: time(self.session_idle),
            stall: time(self.stall),
            keep_alive: time(self.keep_alive),
        }
    }
}
