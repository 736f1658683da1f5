//! One client's conversation with the server: admits each message and starts its work.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::decode::{Message, RequestId, Text};
use super::encode::{Reply, RpcError, notification};
use super::job::Job;
use super::outbox::Outbox;
use super::peer::{Capabilities, Client, Peer};
use super::request::{Mirror, Params, answer_in, parse};
use super::revision::Revision;
use super::sdk;
use super::session::Session;
use crate::context::Line;
use crate::server::{Change, Target};
use crate::{Caller, Context, Error, Server};

/// Requests in flight. A large one takes several slots, so that their bytes are bounded too.
const SLOTS: usize = 1024;
const BYTES_PER_SLOT: usize = 64 << 10;
/// How long a request waits for a slot. Waiting for ever would also hold up the cancellations
/// behind it.
const SLOT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    session: Arc<Session>,
    slots: Arc<Semaphore>,
    /// Whether the last request found no slot. The next is then refused without waiting.
    saturated: AtomicBool,
    tasks: TaskTracker,
}

/// Where a message comes from, and where its answers go.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) outbox: &'a Outbox,
    /// What the transport's headers say of the message, if it has any.
    pub(crate) mirror: Option<&'a Mirror<'a>>,
    /// The message's share of the transport's memory, which its call holds until it ends.
    pub(crate) budget: Option<&'a Arc<OwnedSemaphorePermit>>,
}

impl Connection {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            session: Arc::new(Session::new(server, CancellationToken::new())),
            slots: Arc::new(Semaphore::new(SLOTS)),
            saturated: AtomicBool::new(false),
            tasks: TaskTracker::new(),
        }
    }

    /// Starts on a message. This waits only while the client is sending more than it may.
    ///
    /// Its rare branches are boxed, since every message would pay for their size.
    pub(crate) async fn receive(&self, message: Message<'_>, route: Route<'_>) {
        route.outbox.wait_for_room().await;
        match message {
            Message::Request { id, method, params } => {
                if let Err(error) = self.request(&id, &method, params, route).await {
                    if method == "tools/call" {
                        Box::pin(self.audit_refusal(params, route.caller, &error)).await;
                    }
                    route.outbox.reply(&Reply::error(Some(&id), error));
                }
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                self.cancel(params)
            }
            Message::Response {
                id: Some(id),
                outcome,
            } => self.session.take_answer(&id, || answer_in(outcome)),
            Message::Notification { .. } | Message::Response { .. } => {}
            Message::Invalid { id, error } => route.outbox.reply(&Reply::error(id.as_ref(), error)),
        }
    }

    /// Tells a client that has made a handshake of changes to the server, while it has a stream.
    pub(crate) async fn announce_changes(&self, stream: impl Fn() -> Option<Outbox>) -> Infallible {
        let mut changes = self.session.server.changes().subscribe();
        loop {
            let watched = || Vec::from_iter(self.session.state().subscriptions.iter().cloned());
            let change = changes.next(watched).await;
            let wanted = {
                let state = self.session.state();
                let subscribed = match &change {
                    Change::Resource(uri) => state.subscriptions.contains(uri),
                    Change::Prompts => self.session.server.has_prompts(),
                    Change::Resources => self.session.server.has_resources(),
                    Change::Tools => true,
                };
                subscribed && state.handshake.is_some()
            };
            if let Some(outbox) = stream().filter(|_| wanted) {
                outbox.wait_for_room().await;
                outbox.send(&notification(change.method(), change.params()));
            }
        }
    }

    /// Waits for the requests in flight, once the client can send no more. Questions to it fail,
    /// and its subscriptions end.
    pub(crate) async fn drain(&self) {
        self.session.closed.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Like [`drain`](Self::drain), but reads have only so long. Writes run on to their end.
    pub(crate) async fn finish(&self, grace: Duration) {
        if timeout(grace, self.drain()).await.is_err() {
            self.cancel_all();
            self.drain().await;
        }
    }

    fn cancel_all(&self) {
        self.session
            .state()
            .in_flight
            .values()
            .for_each(Context::cancel);
    }

    /// Stops a request whose client wants to hear no more of it.
    pub(crate) fn abandon(&self, id: &RequestId) {
        if let Some(context) = self.session.state().in_flight.get(id) {
            context.abandon();
        }
    }

    async fn request(
        &self,
        id: &RequestId,
        method: &str,
        raw: Option<&RawValue>,
        route: Route<'_>,
    ) -> Result<(), RpcError> {
        let mut params = Params::read(raw)?;
        if let Some(mirror) = route.mirror {
            params.check_against(mirror, method)?;
        }
        let client = self.client(id, method, &mut params)?;
        let job = Job {
            id: id.clone(),
            session: Arc::clone(&self.session),
            outbox: route.outbox.clone(),
            revision: client.revision,
            context: {
                let peer = Peer {
                    progress_token: params.take_progress_token(),
                    log_level: params.log_level(),
                    round: params.take_round(&client, method, raw),
                    session: Arc::clone(&self.session),
                    outbox: route.outbox.clone(),
                    client,
                };
                Context::new(route.caller.clone(), Line::Client(peer))
            },
        };
        if method == "initialize" {
            // Awaited here, since the requests behind it depend on its outcome.
            return Box::pin(self.initialize(&job, parse(raw)?)).await;
        }

        let context = job.context.clone();
        let slot = self.slot(raw.map_or(0, |raw| raw.get().len())).await;
        let work = if method == "tools/call" {
            let arguments = slot
                .as_ref()
                .ok_or_else(busy)
                .and_then(|_| params.arguments());
            let Text(name) = params
                .name
                .ok_or_else(|| RpcError::invalid_params("`name` is missing"))?;
            job.call_tool(name.into_owned(), arguments).boxed()
        } else if slot.is_some() || method == "ping" {
            job.delegate(method.to_owned(), parse(raw)?).boxed()
        } else {
            return Err(RpcError::internal(busy().message()));
        };
        self.start(work, id, context, (slot, route.budget.cloned()))
            .await;
        Ok(())
    }

    /// Most calls finish without ever waiting, and those need no task and no entry in the table.
    async fn start(
        &self,
        mut work: BoxFuture<'static, ()>,
        id: &RequestId,
        context: Context,
        held: impl Send + 'static,
    ) {
        if futures::poll!(&mut work).is_pending() {
            self.session.state().in_flight.insert(id.clone(), context);
            self.tasks.spawn(work.map(|()| drop(held)));
        }
    }

    /// Puts on record a call that was refused before it could be read to its end.
    async fn audit_refusal(&self, params: Option<&RawValue>, caller: &Caller, error: &RpcError) {
        if let Some(Text(name)) = Params::name_in(params) {
            let refusal = Err(Error::new("bad_request", &error.message));
            let context = Context::new(caller.clone(), Line::Nobody);
            let _ = self
                .session
                .server
                .call(Target::Tool(&name), refusal, &context)
                .await;
        }
    }

    fn client(
        &self,
        id: &RequestId,
        method: &str,
        params: &mut Params,
    ) -> Result<Arc<Client>, RpcError> {
        let described = params.take_client()?;
        let state = self.session.state();
        if state.in_flight.contains_key(id) {
            return Err(RpcError::invalid_request(
                "A request with this id is still in flight",
            ));
        }
        match (method, described.or_else(|| state.handshake.clone())) {
            ("initialize", Some(client)) if client.revision.is_stateless() => {
                Err(RpcError::unknown_method(method))
            }
            (_, Some(client)) => Ok(client),
            ("initialize" | "ping", None) => Ok(Client::on(Revision::V2025_11_25)),
            (_, None) => Err(RpcError::invalid_params(
                "Send `initialize` first, or give io.modelcontextprotocol/protocolVersion and \
                 io.modelcontextprotocol/clientCapabilities in `_meta`",
            )),
        }
    }

    async fn initialize(&self, job: &Job, params: Value) -> Result<(), RpcError> {
        let capabilities = Capabilities::declared(&params["capabilities"]);
        let result = sdk::answer(job, "initialize", params).await?;
        let agreed = result["protocolVersion"].as_str().and_then(Revision::named);
        self.session.state().handshake = agreed.map(|revision| {
            Arc::new(Client {
                revision,
                capabilities,
            })
        });
        job.finish(Ok(result));
        Ok(())
    }

    async fn slot(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let count = SLOTS.min(1 + bytes / BYTES_PER_SLOT) as u32;
        let slots = || Arc::clone(&self.slots);
        let mut slot = slots().try_acquire_many_owned(count).ok();
        if slot.is_none() && !self.saturated.load(Ordering::Relaxed) {
            let waited = timeout(SLOT_WAIT, slots().acquire_many_owned(count)).await;
            slot = waited.ok().and_then(Result::ok);
        }
        self.saturated.store(slot.is_none(), Ordering::Relaxed);
        slot
    }

    fn cancel(&self, params: Option<&RawValue>) {
        #[derive(Deserialize)]
        struct Cancelled<'a> {
            #[serde(borrow, rename = "requestId")]
            id: &'a RawValue,
        }

        if let Some(Ok(cancelled)) = params.map(|raw| serde_json::from_str::<Cancelled>(raw.get()))
            && let Some(id) = RequestId::read(cancelled.id)
        {
            self.abandon(&id);
        }
    }
}

#[cfg(feature = "http")]
impl Connection {
    /// For a request that names its revision in a header, with no session behind it.
    pub(crate) fn assume_handshake(&self, revision: Revision) {
        self.session.state().handshake = Some(Client::on(revision));
    }

    pub(crate) fn has_handshake(&self) -> bool {
        self.session.state().handshake.is_some()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.tasks.is_empty()
    }
}

fn busy() -> Error {
    Error::new(
        "busy",
        format!("The server is at its limit of {SLOTS} requests in flight"),
    )
    .with_hint("Wait for some to finish, then try again.")
}
