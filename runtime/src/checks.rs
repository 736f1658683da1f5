//! The checks around a call. Their order is fixed in `server::pipeline`.

mod audit;
pub(crate) mod confirm;
mod permissions;
mod rate_limit;

pub(crate) use self::audit::CallLog;
pub use self::audit::{AuditLog, AuditOutcome, AuditRecord, AuditSink};
pub use self::permissions::PermissionFilter;
pub use self::rate_limit::{RateLimit, RateLimiter};
