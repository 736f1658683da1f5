//! The codes of the toolkit's own errors, as [`Error::code`](crate::Error::code) gives them.
//!
//! A server is free to make up others.

/// The call was cancelled.
pub const CANCELLED: &str = "cancelled";
/// A write needs `"confirm": true`.
pub const CONFIRMATION_REQUIRED: &str = "confirmation_required";
/// The operator has turned the tool off.
pub const DENIED: &str = "denied";
/// The caller lacks a scope.
pub const INSUFFICIENT_SCOPE: &str = "insufficient_scope";
/// A tool or a middleware panicked.
pub const INTERNAL_ERROR: &str = "internal_error";
/// The arguments do not fit the schema.
pub const INVALID_ARGUMENTS: &str = "invalid_arguments";
/// A cursor is not one that the server gave out.
pub const INVALID_CURSOR: &str = "invalid_cursor";
/// Nothing is at the address, or has the name. A provider fails with this to pass to the next.
pub const NOT_FOUND: &str = "not_found";
/// The caller has made too many calls.
pub const RATE_LIMITED: &str = "rate_limited";
/// The call ran past its deadline.
pub const TIMED_OUT: &str = "timed_out";
/// The server has too many requests in flight, or waiting for an answer.
pub const BUSY: &str = "busy";
/// No tool has the name.
pub const UNKNOWN_TOOL: &str = "unknown_tool";
/// No prompt has the name.
pub const UNKNOWN_PROMPT: &str = "unknown_prompt";
/// No resource has the address.
pub const UNKNOWN_RESOURCE: &str = "unknown_resource";
/// A question got no answer.
pub const UNANSWERED: &str = "unanswered";
/// An answer came to a write that no longer waits for it, or that waits in another process.
pub const NOT_WAITING: &str = "not_waiting";

/// A call asked two questions under one key.
pub(crate) const REPEATED_QUESTION: &str = "repeated_question";
