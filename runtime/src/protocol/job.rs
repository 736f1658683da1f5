//! One request, from its start to its reply.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::decode::RequestId;
use super::encode::{CallResult, Reply, ResultMeta, RpcError, ToolList};
use super::outbox::{Outbox, Verdict};
use super::revision::Revision;
use super::sdk;
use super::session::Session;
use crate::error::Kind;
use crate::server::Target;
use crate::{Content, Context, Error, JsonObject, Result, ToolOutput};

#[derive(Clone)]
pub(super) struct Job {
    pub(super) id: RequestId,
    pub(super) context: Context,
    pub(super) session: Arc<Session>,
    pub(super) outbox: Outbox,
    pub(super) revision: Revision,
}

impl Job {
    pub(super) async fn call_tool(self, name: String, arguments: Result<JsonObject>) {
        let server = &self.session.server;
        let output = match server
            .call(Target::Tool(&name), arguments, &self.context)
            .await
        {
            Ok(output) => output,
            Err(error) if error.kind() == Kind::AnotherRound => {
                return self.finish(self.input_required());
            }
            Err(error) if self.is_for_the_client(&error) => {
                return self.finish(Err::<(), _>(self.rpc_error(&error)));
            }
            Err(error) => {
                self.note_missing_scopes(&error);
                ToolOutput::from(Content::text(error.to_json().to_string())).into_failure()
            }
        };
        self.finish(Ok(CallResult {
            output: &output,
            revision: self.revision,
            server: server.identity(),
        }));
    }

    pub(super) async fn delegate(self, method: String, params: Value) {
        #[cfg(feature = "client")]
        if let Some(client) = self.relay_for(&method) {
            return self.finish(self.relay(client, &method, params).await);
        }
        match sdk::answer(&self, &method, params).await {
            Ok(Value::Object(empty_list)) if method == "tools/list" => {
                self.list_tools(empty_list).await
            }
            result => self.finish(result),
        }
    }

    async fn list_tools(&self, mut rest: JsonObject) {
        rest.shift_remove("tools");
        let entries = self
            .session
            .server
            .visible_entries(self.context.caller())
            .await;
        let tools = entries.iter().map(|entry| entry.listed()).collect();
        self.finish(Ok(ToolList { tools, rest }));
    }

    /// Whether the client has to put this right, and not its model.
    fn is_for_the_client(&self, error: &Error) -> bool {
        match error.kind() {
            Kind::BadRequest => true,
            Kind::Needs(_) => self.revision.is_stateless(),
            Kind::Failure | Kind::Cancelled | Kind::AnotherRound => false,
        }
    }

    /// An error for a request that has no `isError`.
    pub(super) fn rpc_error(&self, error: &Error) -> RpcError {
        self.note_missing_scopes(error);
        match error.kind() {
            Kind::Needs(capability) if self.revision.is_stateless() => {
                RpcError::missing_capability(capability)
            }
            Kind::BadRequest => RpcError::invalid_params(error.message()),
            _ if error.code() == "invalid_arguments" => RpcError::invalid_params(error.message()),
            _ => RpcError::internal(error.message()).with_data(error.to_json()),
        }
    }

    fn note_missing_scopes(&self, error: &Error) {
        if let ("insufficient_scope", Some(Value::Array(scopes))) =
            (error.code(), error.detail("scopes"))
        {
            let scopes = Vec::from_iter(scopes.iter().filter_map(Value::as_str)).join(" ");
            self.outbox.judge(Verdict::NeedsScopes(scopes));
        }
    }

    pub(super) fn input_required(&self) -> Result<Value, RpcError> {
        let round = self.context.peer().and_then(|peer| peer.round.as_deref());
        let round = round.ok_or_else(|| RpcError::internal("No question is open"))?;
        let server = &self.session.server;
        let result = round.input_required(server.seal(), self.context.caller().id());
        let mut result = result.map_err(|error| RpcError::internal(error.message()))?;
        result["_meta"] = json!(ResultMeta::of(server.identity()));
        Ok(result)
    }

    pub(super) fn finish(&self, result: Result<impl Serialize, RpcError>) {
        // First, since the client may use the id again as soon as it has the reply.
        let _context = self.session.state().in_flight.remove(&self.id);
        if self.context.is_abandoned() {
            self.outbox.end_request();
        } else {
            self.outbox.reply(&Reply(Some(&self.id), result));
        }
        // Whatever still holds the context may say no more.
        self.context.abandon();
    }
}
