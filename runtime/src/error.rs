//! The one error type.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::num::{ParseFloatError, ParseIntError};
use std::string::FromUtf8Error;
use std::time::Duration;
use std::{fmt, io};

use serde_json::Value;

use crate::{Capability, JsonObject, code};

pub(crate) type Cause = Box<dyn StdError + Send + Sync>;

/// A result whose error is, unless named, an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed or was refused.
///
/// The client gets `isError` and the JSON text `{"error": message, "code": code, "hint": hint}`.
/// The cause goes only to the server's log.
///
/// ```
/// # use grove_mcp::Error;
/// let error = Error::new("unknown_branch", "No branch is named 'mian'").with_hint("Try 'main'.");
/// assert_eq!(error.code(), "unknown_branch");
/// ```
pub struct Error(Box<Inner>);

struct Inner {
    kind: Kind,
    code: Cow<'static, str>,
    message: String,
    hint: Option<String>,
    details: JsonObject,
    cause: Option<Cause>,
}

/// How an error reaches the client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// As a result with `isError`, which the model reads.
    Failure,
    /// As a protocol error: the request names no tool, or cannot be read.
    BadRequest,
    /// As a protocol error with this code, and with the detail `data` as its data.
    Protocol(i32),
    /// As a failure too, unless the client itself cancelled.
    Cancelled,
    /// As a protocol error on the revision that has one for it, and otherwise as a failure.
    Needs(Capability),
    /// As a result that holds questions.
    AnotherRound,
}

impl Error {
    /// An error with a stable `snake_case` code, and a message that the model can act on.
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind: Kind::Failure,
            code: code.into(),
            message: message.into(),
            hint: None,
            details: JsonObject::new(),
            cause: None,
        }))
    }

    /// The refusal that a [`RateLimiter`](crate::RateLimiter) gives.
    pub fn rate_limited(retry_after: Duration) -> Self {
        let seconds = retry_after.as_secs_f64().ceil().max(1.0) as u64;
        Self::new(code::RATE_LIMITED, "Too many calls")
            .with_hint(format!("Try again in {seconds} s."))
            .with_detail("retry_after_seconds", seconds)
    }

    /// Says what to do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Adds a key to the JSON that the client gets.
    #[must_use]
    pub fn with_detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.details.insert(key.to_owned(), value.into());
        self
    }

    /// Keeps the underlying error for the server's log. The client never sees it.
    #[must_use]
    pub fn with_cause(mut self, cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }

    /// The stable code.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// What went wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do next.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// A value that [`with_detail`](Self::with_detail) added.
    pub fn detail(&self, key: &str) -> Option<&Value> {
        self.0.details.get(key)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(code::CANCELLED, "The call was cancelled").of_kind(Kind::Cancelled)
    }

    /// A mistake in how a server was put together.
    pub(crate) fn assembly(message: impl Into<String>) -> Self {
        Self::new("invalid_server", message)
    }

    /// An error of a tool's own type. Its text is the message, and its sources stay private.
    pub(crate) fn from_foreign(error: Cause) -> Self {
        match error.downcast() {
            Ok(ours) => *ours,
            Err(foreign) if foreign.source().is_none() => Self::new("failed", foreign.to_string()),
            Err(foreign) => Self::new("failed", foreign.to_string()).with_cause(foreign),
        }
    }

    pub(crate) fn of_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The message, the hint and the details.
    pub(crate) fn parts_mut(&mut self) -> (&mut String, Option<&mut String>, &mut JsonObject) {
        let inner = &mut *self.0;
        (&mut inner.message, inner.hint.as_mut(), &mut inner.details)
    }

    /// The chain of causes, on one line.
    pub(crate) fn causes(&self) -> Option<String> {
        let chain = std::iter::successors(self.source(), |cause| (*cause).source());
        let chain = Vec::from_iter(chain.map(ToString::to_string));
        (!chain.is_empty()).then(|| chain.join(": "))
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut json = JsonObject::new();
        json.insert("error".to_owned(), self.message().into());
        json.insert("code".to_owned(), self.code().into());
        json.extend(self.hint().map(|hint| ("hint".to_owned(), hint.into())));
        for (key, value) in &self.0.details {
            json.entry(key).or_insert_with(|| value.clone());
        }
        json.into()
    }
}

/// The message. `{:#}` adds the private causes, for a log.
impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.causes().filter(|_| formatter.alternate()) {
            Some(causes) => write!(formatter, "{}: {causes}", self.message()),
            None => formatter.write_str(self.message()),
        }
    }
}

/// All of it, as a test or `main` prints it.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {self:#}", self.code())?;
        for (name, value) in &self.0.details {
            write!(formatter, "\n{name}: {value}")?;
        }
        self.hint()
            .map_or(Ok(()), |hint| write!(formatter, "\n{hint}"))
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new("io_error", error.to_string())
    }
}

/// Lets `?` pass on the errors whose text says all there is to say.
macro_rules! invalid_value_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Self::new("invalid_value", error.to_string())
            }
        }
    )*};
}

invalid_value_from!(
    ParseIntError,
    ParseFloatError,
    FromUtf8Error,
    serde_json::Error
);

/// Turns another error, or a missing value, into an [`Error`].
pub trait ResultExt<T>: sealed::Sealed {
    /// Fails with this code and message. The original error becomes the private cause.
    fn or_fail(self, code: &'static str, message: impl Into<String>) -> Result<T>;
}

impl<T, E: Into<Cause>> ResultExt<T> for Result<T, E> {
    fn or_fail(self, code: &'static str, message: impl Into<String>) -> Result<T> {
        self.map_err(|cause| Error::new(code, message).with_cause(cause))
    }
}

impl<T> ResultExt<T> for Option<T> {
    fn or_fail(self, code: &'static str, message: impl Into<String>) -> Result<T> {
        self.ok_or_else(|| Error::new(code, message))
    }
}

mod sealed {
    pub trait Sealed {}

    impl<T, E> Sealed for Result<T, E> {}
    impl<T> Sealed for Option<T> {}
}
