//! The checks around a call. Their order is fixed in `server::pipeline`.

mod audit;
pub(crate) mod confirm;
mod permission_filter;
mod rate_limit;
mod redact;
mod result_guard;

use std::fmt;

use async_trait::async_trait;

pub(crate) use self::audit::Trail;
pub use self::audit::{AuditLog, AuditOutcome, AuditRecord, AuditSink};
pub use self::permission_filter::PermissionFilter;
pub use self::rate_limit::{RateLimit, RateLimiter};
pub use self::redact::Secrets;
pub(crate) use self::redact::WeakSecrets;
pub(crate) use self::result_guard::Effect;
pub use self::result_guard::ResultGuard;
use crate::server::Admitted;
use crate::{Context, JsonObject, Result, ToolOutput, ToolSpec};

/// A server's own check around every call.
///
/// It runs after the arguments are validated and before confirmation, so nobody is asked to
/// approve a call that it would refuse.
///
/// ```
/// use grove_mcp::{Call, Error, Middleware, Next, Result, ToolOutput, async_trait};
///
/// struct NoProduction;
///
/// #[async_trait]
/// impl Middleware for NoProduction {
///     async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput> {
///         if call.arguments().get("target").is_some_and(|target| target == "production") {
///             return Err(Error::new("off_limits", "Production is off limits"));
///         }
///         next.run(call).await
///     }
/// }
/// ```
#[async_trait]
pub trait Middleware: Send + Sync + 'static {
    /// Refuses the call, or passes it on with [`Next::run`].
    async fn handle(&self, call: Call<'_>, next: Next<'_>) -> Result<ToolOutput>;
}

/// A call whose arguments are valid.
pub struct Call<'a> {
    pub(crate) admitted: Admitted<'a>,
    pub(crate) arguments: JsonObject,
}

impl Call<'_> {
    /// The tool that is called.
    pub fn tool(&self) -> &ToolSpec {
        &self.admitted.entry.spec
    }

    /// For a [provider](crate::ToolProvider)'s tool, the namespace that the provider was added
    /// under. The tool's name cannot tell, since it may have been changed to suit clients.
    pub fn namespace(&self) -> Option<&str> {
        self.admitted.entry.namespace()
    }

    /// The arguments as the tool will get them, with defaults filled in.
    pub fn arguments(&self) -> &JsonObject {
        &self.arguments
    }

    /// The caller, and the line to the client.
    pub fn context(&self) -> &Context {
        self.admitted.context
    }

    /// The caps that the result will be held to, once all middleware has seen it.
    pub fn result_guard(&self) -> ResultGuard {
        self.admitted.server.result_guard(Some(self.tool()))
    }
}

/// The rest of the pipeline.
pub struct Next<'a>(pub(crate) &'a [Box<dyn Middleware>]);

impl Next<'_> {
    /// Runs the later middleware, confirmation and the tool.
    ///
    /// Await it to its end: to drop it would abandon a write halfway.
    pub async fn run(self, call: Call<'_>) -> Result<ToolOutput> {
        match self.0.split_first() {
            Some((middleware, rest)) => middleware.handle(call, Next(rest)).await,
            None => call.admitted.run(call.arguments).await,
        }
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Next").finish_non_exhaustive()
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = formatter.debug_struct("Call");
        call.field("tool", &self.tool().name())
            .finish_non_exhaustive()
    }
}
