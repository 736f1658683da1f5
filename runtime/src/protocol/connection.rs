//! One client's conversation with the server: its handshake, and its requests in flight.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::decode::{Message, RequestId, Text};
use super::encode::{CallResult, Reply, RpcError};
use super::outbox::Outbox;
use super::peer::{Client, Peer};
use super::request::{Params, unreadable};
use super::revision::Revision;
use super::sdk;
use crate::error::Kind;
use crate::{Caller, Content, Context, Error, JsonObject, Result, Server, ToolOutput, lock};

/// Requests in flight. A large one takes several slots, so that their bytes are bounded too.
const SLOTS: usize = 1024;
const BYTES_PER_SLOT: usize = 64 << 10;
/// How long a request waits for a slot. Waiting for ever would also hold up the cancellations
/// behind it.
const SLOT_WAIT: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    server: Server,
    handshake: Mutex<Option<Arc<Client>>>,
    in_flight: Arc<Mutex<HashMap<RequestId, Context>>>,
    slots: Arc<Semaphore>,
    /// Whether the last request found no slot. The next is then refused without waiting.
    saturated: AtomicBool,
    tasks: TaskTracker,
}

impl Connection {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            server,
            handshake: Mutex::default(),
            in_flight: Arc::default(),
            slots: Arc::new(Semaphore::new(SLOTS)),
            saturated: AtomicBool::new(false),
            tasks: TaskTracker::new(),
        }
    }

    /// Starts on a message. This waits only while the client is sending more than it may.
    pub(crate) async fn receive(&self, message: Message<'_>, caller: &Caller, outbox: &Outbox) {
        outbox.wait_for_room().await;
        match message {
            Message::Request { id, method, params } => {
                if let Err(error) = self.request(&id, &method, params, caller, outbox).await {
                    if method == "tools/call" {
                        self.audit_refusal(params, caller, &error).await;
                    }
                    outbox.send(&Reply::error(Some(&id), error));
                }
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                self.cancel(params)
            }
            Message::Notification { .. } | Message::Response => {}
            Message::Invalid { id, error } => outbox.send(&Reply::error(id.as_ref(), error)),
        }
    }

    /// Stops the reads in flight. Writes run on to their end.
    pub(crate) fn cancel_all(&self) {
        lock(&self.in_flight).values().for_each(Context::cancel);
    }

    /// Waits until no request is in flight.
    pub(crate) async fn drain(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn request(
        &self,
        id: &RequestId,
        method: &str,
        raw: Option<&RawValue>,
        caller: &Caller,
        outbox: &Outbox,
    ) -> Result<(), RpcError> {
        if lock(&self.in_flight).contains_key(id) {
            return Err(RpcError::invalid_request(
                "A request with this id is still in flight",
            ));
        }
        let mut params = Params::read(raw)?;
        let client = self.client(method, &mut params)?;
        let revision = client.revision;
        let peer = Peer {
            client,
            outbox: outbox.clone(),
            progress_token: params.take_progress_token(),
        };
        let context = Context::new(caller.clone(), Some(peer));
        let job = Job {
            server: self.server.clone(),
            id: id.clone(),
            context: context.clone(),
            outbox: outbox.clone(),
            revision,
        };
        let whole_params =
            || serde_json::from_str(raw.map_or("{}", RawValue::get)).map_err(unreadable);
        if method == "initialize" {
            // Awaited here, since the requests behind it depend on its outcome.
            return self.initialize(&job, whole_params()?).await;
        }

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
            job.delegate(method.to_owned(), whole_params()?).boxed()
        } else {
            return Err(RpcError::internal(busy().message()));
        };
        self.start(work, id, context, slot).await;
        Ok(())
    }

    /// Puts on record a call that was refused before it could be read to its end.
    async fn audit_refusal(&self, params: Option<&RawValue>, caller: &Caller, error: &RpcError) {
        if let Some(Text(name)) = Params::name_in(params) {
            let refusal = Error::new("bad_request", &error.message);
            let _ = self
                .server
                .call(&name, Err(refusal), &Context::new(caller.clone(), None))
                .await;
        }
    }

    /// Most calls finish without ever waiting, and those need no task and no entry in the table.
    async fn start(
        &self,
        mut work: BoxFuture<'static, ()>,
        id: &RequestId,
        context: Context,
        slot: Option<OwnedSemaphorePermit>,
    ) {
        if futures::poll!(&mut work).is_ready() {
            return;
        }
        let (id, in_flight) = (id.clone(), Arc::clone(&self.in_flight));
        lock(&in_flight).insert(id.clone(), context);
        self.tasks.spawn(async move {
            work.await;
            lock(&in_flight).remove(&id);
            drop(slot);
        });
    }

    fn client(&self, method: &str, params: &mut Params) -> Result<Arc<Client>, RpcError> {
        let stranger = || {
            Arc::new(Client {
                revision: Revision::V2025_11_25,
                capabilities: JsonObject::new().into(),
            })
        };
        if method == "initialize" {
            return Ok(stranger());
        }
        match params
            .take_client()?
            .or_else(|| lock(&self.handshake).clone())
        {
            Some(client) => Ok(client),
            None if method == "ping" => Ok(stranger()),
            None => Err(RpcError::invalid_params(
                "Send `initialize` first, or give io.modelcontextprotocol/protocolVersion and \
                 io.modelcontextprotocol/clientCapabilities in `_meta`",
            )),
        }
    }

    async fn initialize(&self, job: &Job, params: Value) -> Result<(), RpcError> {
        let capabilities = params["capabilities"].clone();
        let result = sdk::answer(&job.server, &job.context, &job.id, "initialize", params).await?;
        let agreed = result["protocolVersion"].as_str().and_then(Revision::named);
        *lock(&self.handshake) = agreed.map(|revision| {
            Arc::new(Client {
                revision,
                capabilities,
            })
        });
        job.reply(Ok(result));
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
            && let Some(context) = lock(&self.in_flight).get(&id)
        {
            context.abandon();
        }
    }
}

fn busy() -> Error {
    Error::new(
        "busy",
        format!("The server is at its limit of {SLOTS} requests in flight"),
    )
    .with_hint("Wait for some to finish, then try again.")
}

/// One request, from its start to its reply.
struct Job {
    server: Server,
    id: RequestId,
    context: Context,
    outbox: Outbox,
    revision: Revision,
}

impl Job {
    async fn call_tool(self, name: String, arguments: Result<JsonObject>) {
        let output = match self.server.call(&name, arguments, &self.context).await {
            Ok(output) => output,
            Err(error) if error.kind() == Kind::BadRequest => {
                return self.reply(Err::<(), _>(RpcError::invalid_params(error.message())));
            }
            Err(error) => {
                ToolOutput::from(Content::text(error.to_json().to_string())).into_failure()
            }
        };
        self.reply(Ok(CallResult {
            output: &output,
            revision: self.revision,
            server: self.server.identity(),
        }));
    }

    async fn delegate(self, method: String, params: Value) {
        tokio::select! {
            result = sdk::answer(&self.server, &self.context, &self.id, &method, params) => self.reply(result),
            () = self.context.cancelled() => {}
        }
    }

    fn reply(&self, result: Result<impl serde::Serialize, RpcError>) {
        if !self.context.is_abandoned() {
            self.outbox.send(&Reply(Some(&self.id), result));
        }
    }
}
