//! Times as the state files hold them.

use jiff::Timestamp;

/// The present, in UTC with milliseconds. Such times sort as text.
pub(crate) fn now() -> String {
    format(Timestamp::now())
}

pub(crate) fn format(time: Timestamp) -> String {
    format!("{time:.3}")
}
