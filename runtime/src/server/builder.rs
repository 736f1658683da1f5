//! Puts a server together, and finds its mistakes before any call.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::catalog::Catalog;
use super::entry::{Entry, Handler};
use super::library::Library;
use super::provider::Mount;
use super::{Identity, Inner, Server};
use crate::cli::Options;
use crate::protocol::Seal;
use crate::tool::definition::Definition;
use crate::tool::inject::{FromCaller, State};
use crate::{
    AuditLog, AuditSink, Changes, Error, Middleware, PermissionFilter, Prompt, RateLimit,
    RateLimiter, Resource, Result, ResultGuard, Secrets, Tool, ToolProvider, UsedAnswers, logging,
};

const DEFAULT_CALLS_PER_MINUTE: NonZeroU32 = NonZeroU32::new(6_000).expect("it is not zero");

/// Puts a [`Server`] together. End with [`run`](Self::run).
#[must_use]
pub struct ServerBuilder {
    pub(crate) identity: Identity,
    pub(crate) permissions: PermissionFilter,
    pub(crate) operator: Options,
    #[cfg(feature = "http")]
    pub(crate) has_http_flags: bool,
    tools: Vec<Definition>,
    prompts: Vec<Definition>,
    resources: Vec<Definition>,
    changes: Changes,
    seal: Option<Result<Seal>>,
    alias_prefix: Option<&'static str>,
    providers: Vec<(String, Arc<dyn ToolProvider>)>,
    state: State,
    repeated_state: Option<&'static str>,
    middleware: Vec<Box<dyn Middleware>>,
    rate_limiters: Vec<Box<dyn RateLimiter>>,
    result_guard: ResultGuard,
    pub(crate) secrets: Secrets,
    audit: Vec<Box<dyn AuditSink>>,
    on_close: Vec<BoxFuture<'static, ()>>,
    #[cfg(feature = "client")]
    relay: Option<crate::Client>,
}

impl ServerBuilder {
    pub(super) fn new(identity: Identity) -> Self {
        Self {
            identity,
            permissions: PermissionFilter::default(),
            operator: Options::default(),
            #[cfg(feature = "http")]
            has_http_flags: true,
            tools: Vec::new(),
            prompts: Vec::new(),
            resources: Vec::new(),
            changes: Changes::new(),
            seal: None,
            alias_prefix: None,
            providers: Vec::new(),
            state: State::new(),
            repeated_state: None,
            middleware: Vec::new(),
            rate_limiters: Vec::new(),
            result_guard: ResultGuard::default(),
            secrets: Secrets::default(),
            audit: Vec::new(),
            on_close: Vec::new(),
            #[cfg(feature = "client")]
            relay: None,
        }
    }

    /// Tells the model how to use the server as a whole.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.identity.instructions = Some(instructions.into());
        self
    }

    /// Adds a function that has [`#[grove_tool]`](crate::grove_tool). Tools are listed in the
    /// order in which they were added.
    pub fn tool<T: Tool>(mut self) -> Self {
        self.tools.push(T::__definition());
        self
    }

    /// Adds a function that has [`#[grove_prompt]`](crate::grove_prompt).
    pub fn prompt<P: Prompt>(mut self) -> Self {
        self.prompts.push(P::__definition());
        self
    }

    /// Adds a function that has [`#[grove_resource]`](crate::grove_resource).
    pub fn resource<R: Resource>(mut self) -> Self {
        self.resources.push(R::__definition());
        self
    }

    /// Adds a value that tools borrow by its type. There can be one of each type.
    pub fn state<T: Any + Send + Sync>(self, value: T) -> Self {
        self.lend::<T>(Box::new(value))
    }

    /// Lets tools borrow the `T` that [`Caller::with_data`](crate::Caller::with_data) has attached
    /// to whoever calls. A call by one who has none fails.
    pub fn caller_data<T: Any + Send + Sync>(self) -> Self {
        self.lend::<T>(Box::new(FromCaller))
    }

    fn lend<T: Any>(mut self, value: Box<dyn Any + Send + Sync>) -> Self {
        if self.state.insert(TypeId::of::<T>(), value).is_some() {
            self.repeated_state = Some(type_name::<T>());
        }
        self
    }

    /// Adds tools that are known only at run time, named `namespace__tool`.
    /// With an empty namespace they keep their own names.
    pub fn provider(mut self, namespace: impl Into<String>, provider: impl ToolProvider) -> Self {
        self.providers.push((namespace.into(), Arc::new(provider)));
        self
    }

    /// Makes every tool callable with this prefix too, for clients that know it by an older name.
    /// Such names are not listed. A glob of allowed tools may start with the prefix too.
    pub fn alias_prefix(mut self, prefix: &'static str) -> Self {
        self.alias_prefix = Some(prefix);
        self
    }

    /// Adds a check around every call. The first one added is the outermost.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Box::new(middleware));
        self
    }

    /// Sets the server's own rules, on top of which the operator's flags apply.
    pub fn permissions(mut self, permissions: PermissionFilter) -> Self {
        self.permissions = permissions;
        self
    }

    /// Adds a limit on every caller. With none, whoever started the process has no limit, and any other
    /// caller has 6,000 calls a minute.
    pub fn rate_limiter(mut self, limiter: impl RateLimiter) -> Self {
        self.rate_limiters.push(Box::new(limiter));
        self
    }

    /// Sets the caps on a result's size.
    pub fn result_guard(mut self, guard: ResultGuard) -> Self {
        self.result_guard = guard;
        self
    }

    /// Adds a place for audit records. The first takes the place of the default file; to keep that
    /// too, add [`AuditLog::open_default`].
    pub fn audit(mut self, sink: impl AuditSink) -> Self {
        self.audit.push(Box::new(sink));
        self
    }

    /// Adds work for [`Server::close`], such as ending what tools have left running in the
    /// background. What is added last is done first.
    pub fn on_close(mut self, work: impl Future<Output = ()> + Send + 'static) -> Self {
        self.on_close.push(Box::pin(work));
        self
    }

    /// The handle through which secrets are added for redaction, now or later.
    pub fn secrets(&self) -> Secrets {
        logging::watch(&self.secrets);
        self.secrets.clone()
    }

    /// The handle through which clients are told of changes, for code that is not a tool.
    pub fn changes(&self) -> Changes {
        self.changes.clone()
    }

    /// Lets one replica take the answer to a question that another asked. They all need the same
    /// secret key and one store. A key of under 32 bytes is an error at assembly.
    pub fn share_answers(mut self, key: &[u8], used: impl UsedAnswers) -> Self {
        self.seal = Some(Seal::shared(key, used));
        self
    }

    /// Makes this server a stand-in for another, whose instructions, tools, prompts and resources
    /// take the place of its own. Its rules, middleware and audit log still apply to every tool,
    /// under the tier that the other server claims.
    #[cfg(feature = "client")]
    pub fn relay_to(mut self, client: crate::Client) -> Self {
        self.relay = Some(client);
        self
    }

    /// Checks for duplicate names, missing state, impossible rules and a log that would leak
    /// secrets, and opens the audit log.
    pub fn build(self) -> Result<Server> {
        logging::check()?;
        self.build_for_test()
    }

    /// A test may log as it likes.
    pub(crate) fn build_for_test(mut self) -> Result<Server> {
        let changes = self.changes();
        let builder = std::mem::take(&mut self.operator).apply_to(self.state(changes))?;
        #[cfg(feature = "client")]
        let builder = builder.with_relay_mounted();
        builder.assemble()
    }

    #[cfg(feature = "client")]
    fn with_relay_mounted(mut self) -> Self {
        let Some(client) = self.relay.clone() else {
            return self;
        };
        client.announce_to(self.changes());
        self.identity.instructions = client.instructions().map(str::to_owned);
        self.tools.clear();
        self.prompts.clear();
        self.resources.clear();
        self.providers.clear();
        let tools = crate::relay::RelayedTools::new(client, self.permissions.clone());
        self.provider("", tools)
    }

    fn assemble(mut self) -> Result<Server> {
        self.permissions.alias_prefix = self.alias_prefix;
        self.permissions.check()?;
        if let Some(name) = self.repeated_state {
            return Err(
                Error::assembly(format!("The state `{name}` was added twice"))
                    .with_hint("Wrap each value in a type of its own."),
            );
        }
        let mut catalog = Catalog::new(self.alias_prefix);
        for tool in self.tools {
            let (spec, function) = tool.finish_with(&self.state)?;
            catalog.add(Entry::new(
                spec,
                Handler::Function(function),
                &self.permissions,
            ))?;
        }
        for (namespace, provider) in self.providers {
            catalog.mount(Mount::new(
                &namespace,
                provider,
                self.permissions.clone(),
                self.changes.clone(),
            ))?;
        }
        let mut library = Library::default();
        for prompt in self.prompts {
            library.add_prompt(prompt, &self.state)?;
        }
        for resource in self.resources {
            library.add_resource(resource, &self.state)?;
        }
        let seal = self.seal.unwrap_or_else(Seal::for_this_process)?;
        let mut audit = self.audit;
        if audit.is_empty() {
            audit.push(Box::new(AuditLog::open_default(&self.identity.name)?));
        }
        Ok(Server(Arc::new(Inner {
            identity: self.identity,
            catalog,
            library,
            changes: self.changes,
            seal,
            state: Arc::new(self.state),
            on_close: self.on_close.into(),
            middleware: self.middleware,
            rate_limiters: self.rate_limiters,
            default_rate_limit: RateLimit::per_minute(DEFAULT_CALLS_PER_MINUTE),
            result_guard: self.result_guard,
            secrets: self.secrets,
            audit,
            #[cfg(feature = "client")]
            relay: self.relay,
        })))
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = formatter.debug_struct("ServerBuilder");
        builder
            .field("name", &self.identity.name)
            .finish_non_exhaustive()
    }
}
