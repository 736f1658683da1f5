//! The one function that every call goes through.
//!
//! ```text
//! audit( look up -> permissions -> scopes -> rate limit -> validate
//!        -> middleware( confirm -> deadline( catch panic( tool ))) -> redact -> size cap )
//! ```
//!
//! A call's future is copied as it is put together, so its rare branches are boxed to keep it small.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;

use super::Server;
use super::entry::{Entry, Handler};
use crate::error::Kind;
use crate::middleware::{Effect, Trail, confirm};
use crate::schema::validate::nearest;
use crate::tool::MAX_NAME_LEN;
use crate::tool::inject::Invocation;
use crate::{
    AuditOutcome, Call, Caller, Context, Error, JsonObject, Next, ProviderCall, RateLimiter,
    Result, ResultGuard, Rule, ToolOutput, ToolSpec, WritePermit,
};

/// The code of the error that a panic becomes.
pub(crate) const PANIC_CODE: &str = "internal_error";

/// What a call names.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Tool(&'a str),
    Prompt(&'a str),
    Resource(&'a str),
    Completer(&'a Arc<Entry>),
}

impl<'a> Target<'a> {
    pub(super) fn name(self) -> &'a str {
        match self {
            Self::Tool(name) | Self::Prompt(name) | Self::Resource(name) => name,
            Self::Completer(entry) => &entry.spec.name,
        }
    }
}

impl Server {
    /// A transport that cannot accept a call passes its reason as `arguments`, so that the refusal
    /// is audited like any other.
    pub(crate) async fn call(
        &self,
        target: Target<'_>,
        arguments: Result<JsonObject>,
        context: &Context,
    ) -> Result<ToolOutput> {
        let entry = match target {
            Target::Tool(name) => self.0.catalog.find(name).await,
            Target::Completer(entry) => Some(Arc::clone(entry)),
            Target::Prompt(_) | Target::Resource(_) => self.0.library.entry(target),
        };
        let entry = entry.as_deref();
        let name = entry.map_or(target.name(), |entry| entry.spec.name());
        let trail = Trail::begin(
            &self.0.audit,
            &self.0.secrets,
            context.caller(),
            (name, entry),
            arguments.as_ref().ok(),
        );
        let ran = AtomicBool::new(false);
        let result = match entry {
            Some(entry) => {
                let call = Admitted {
                    server: self,
                    entry,
                    context,
                    trail: &trail,
                    ran: &ran,
                    confirmed: false,
                };
                // Pinned here, or each wrapper would hold two copies of it.
                let work = pin!(call.check_and_run(target, arguments));
                // The tool's panics are caught in `run`. This catches those of middleware and limiters.
                until_a_question_is_open(catch_panic(name, work), context).await
            }
            None => Err(Box::pin(self.unknown(target, context.caller())).await),
        };
        let ran = ran.into_inner();
        let result = self.make_fit_to_send(
            result.inspect_err(|error| trail.log_causes(error)),
            entry,
            ran,
        );
        let outcome = match &result {
            Ok(output) if !output.is_error => AuditOutcome::Ok,
            Err(error) if error.kind() == Kind::Cancelled => AuditOutcome::Cancelled,
            Err(error) if error.kind() == Kind::AnotherRound => AuditOutcome::Asked,
            Err(_) if !ran => AuditOutcome::Refused,
            _ => AuditOutcome::Error,
        };

        trail.ended(outcome, ran, &result).await;
        result
    }

    pub(crate) fn result_guard(&self, tool: Option<&ToolSpec>) -> ResultGuard {
        tool.and_then(|tool| tool.result_guard)
            .unwrap_or(self.0.result_guard)
    }

    fn make_fit_to_send(
        &self,
        result: Result<ToolOutput>,
        entry: Option<&Entry>,
        ran: bool,
    ) -> Result<ToolOutput> {
        let spec = entry.map(|entry| &entry.spec);
        let guard = self.result_guard(spec);
        match result {
            Ok(mut output) => {
                if output.is_error || !spec.is_some_and(|spec| spec.verbatim) {
                    self.0.secrets.redact_output(&mut output);
                }
                let effect = match spec.filter(|spec| ran && spec.tier.mutates()) {
                    None => Effect::Nothing,
                    Some(spec) if spec.may_only_read || output.is_error => Effect::Unknown,
                    Some(_) => Effect::Changed,
                };
                guard.cap(output, effect)
            }
            Err(mut error) => {
                self.0.secrets.redact_error(&mut error);
                guard.cap_error(&mut error);
                Err(error)
            }
        }
    }

    async fn unknown(&self, target: Target<'_>, caller: &Caller) -> Error {
        let name = target.name();
        let shown = &name[..name.floor_char_boundary(4 * MAX_NAME_LEN)];
        let error = match target {
            Target::Resource(_) => {
                Error::new("unknown_resource", format!("No resource is at `{shown}`"))
            }
            Target::Prompt(_) => {
                Error::new("unknown_prompt", format!("No prompt is named `{shown}`"))
            }
            Target::Tool(_) | Target::Completer(_) => {
                let visible = self.visible_entries(caller).await;
                let advice = match nearest(name, visible.iter().map(|entry| entry.spec.name())) {
                    Some(nearest) => format!("Did you mean `{nearest}`?"),
                    None => "List the tools to see their names.".to_owned(),
                };
                Error::new(
                    "unknown_tool",
                    format!("No tool is named `{shown}`. {advice}"),
                )
            }
        };
        error.of_kind(Kind::BadRequest)
    }
}

/// Drops the work once it can go no further without another round. By then every question that it
/// had joined has been put.
pub(crate) async fn until_a_question_is_open<T>(
    work: impl Future<Output = Result<T>>,
    context: &Context,
) -> Result<T> {
    let Some(peer) = context.peer() else {
        return work.await;
    };
    let mut work = pin!(work);
    tokio::select! {
        biased;
        result = &mut work => return result,
        () = peer.needs_another_round() => {}
    }
    if context.has_written() {
        peer.refuse_another_round();
        return work.await;
    }
    Err(Error::new("input_required", "The client was asked a question").of_kind(Kind::AnotherRound))
}

/// A call to a tool that exists.
pub(crate) struct Admitted<'a> {
    pub(crate) server: &'a Server,
    pub(crate) entry: &'a Entry,
    pub(crate) context: &'a Context,
    pub(crate) trail: &'a Trail<'a>,
    ran: &'a AtomicBool,
    pub(crate) confirmed: bool,
}

impl Admitted<'_> {
    async fn check_and_run(
        mut self,
        target: Target<'_>,
        arguments: Result<JsonObject>,
    ) -> Result<ToolOutput> {
        self.check_permissions()?;
        self.check_scopes()?;
        self.check_rate().await?;

        let mut arguments = arguments?;
        if let Some(key) = self.entry.confirm_key {
            self.confirmed = confirm::take(&mut arguments, key)?;
        }
        let arguments = self.entry.validate(arguments)?;

        if let Some(peer) = self.context.peer() {
            peer.resume(self.context.caller().id()).await?;
        }

        let middleware = match target {
            Target::Tool(_) => Next(&self.server.0.middleware),
            _ => Next(&[]),
        };
        middleware
            .run(Call {
                admitted: self,
                arguments,
            })
            .await
    }

    fn check_permissions(&self) -> Result<()> {
        if self.entry.rule != Rule::Deny {
            return Ok(());
        }
        let name = self.entry.spec.name();
        let message = format!("The tool `{name}` is turned off by this server's operator");
        Err(Error::new("denied", message).of_kind(Kind::BadRequest))
    }

    fn check_scopes(&self) -> Result<()> {
        let missing = Vec::from_iter(self.entry.missing_scopes(self.context.caller()));
        if missing.is_empty() {
            return Ok(());
        }
        let message = format!(
            "`{}` needs the scope {}",
            self.entry.spec.name,
            missing.join(" and ")
        );
        Err(Error::new("insufficient_scope", message)
            .with_hint("Ask the user to sign in again and grant it.")
            .with_detail("scopes", self.entry.spec.scopes.clone()))
    }

    async fn check_rate(&self) -> Result<()> {
        let (caller, tool) = (self.context.caller(), &self.entry.spec);
        let limiters = &self.server.0.rate_limiters;
        if limiters.is_empty() && !caller.is_local() {
            self.server.0.default_rate_limit.admit(caller, tool).await?;
        }
        for limiter in limiters {
            limiter.admit(caller, tool).await?;
        }
        Ok(())
    }

    /// What middleware wraps: confirmation, then the tool.
    pub(crate) async fn run(&self, arguments: JsonObject) -> Result<ToolOutput> {
        confirm::check(self, &arguments).await?;
        if self.context.is_cancelled() {
            return Err(Error::cancelled());
        }
        let spec = &self.entry.spec;
        if spec.tier.mutates() {
            self.trail.started().await?;
        }
        self.ran.store(true, Ordering::Relaxed);

        let work = pin!(self.invoke(arguments));
        tokio::select! {
            biased;
            result = catch_panic(&spec.name, work) => result,
            () = self.context.patience().run_out(spec.timeout) => Err(self.timed_out()),
            // A write is never abandoned halfway at a client's whim.
            () = self.context.cancelled(), if !spec.tier.mutates() => Err(Error::cancelled()),
        }
    }

    async fn invoke(&self, arguments: JsonObject) -> Result<ToolOutput> {
        let context = self.context.clone();
        let permit = (self.entry.spec.tier.mutates()).then(|| &**self.context.permit());
        // If this is dropped, threads and tasks that the tool has started go on without it.
        let revocation = permit.map(WritePermit::revoke_on_drop);
        let result = match &self.entry.handler {
            Handler::Function(function) => {
                let invocation = Invocation {
                    arguments,
                    state: Arc::clone(&self.server.0.state),
                    context,
                    shape: function.shape,
                };
                (function.run)(invocation).await
            }
            Handler::Provided {
                provider, own_name, ..
            } => {
                let call = ProviderCall {
                    name: own_name.clone(),
                    arguments,
                    permit: permit.cloned(),
                    context,
                };
                provider.call(call).await
            }
        };
        if let Some(revocation) = revocation {
            revocation.disarm();
        }
        result
    }

    fn timed_out(&self) -> Error {
        let spec = &self.entry.spec;
        let message = format!("`{}` did not finish within {:?}", spec.name, spec.timeout);
        if spec.tier.mutates() {
            Error::new(
                "timed_out",
                format!("{message}, and its outcome is unknown"),
            )
            .with_hint("Check whether the change was made before you try again.")
        } else {
            Error::new("timed_out", message).with_hint("Ask for less, or try again later.")
        }
    }
}

/// The panic's text stays in the server's log, since it may hold anything.
pub(super) async fn catch_panic<T>(name: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let error = Error::new(PANIC_CODE, format!("`{name}` stopped on an internal error"));
            Err(error
                .with_hint("The server's log has the details. It may have done part of its work.")
                .with_cause(text.unwrap_or("a panic")))
        })
}
