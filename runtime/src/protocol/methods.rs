//! The answer to each request other than `tools/call`, as JSON.

use serde_json::{Value, json};

use super::encode::{RpcError, WireBlock};
use super::job::Job;
use super::session::{MAX_SUBSCRIBED_BYTES, MAX_SUBSCRIPTIONS};
use crate::error::Kind;
use crate::server::{Change, Listener, Target};
use crate::{JsonObject, Result, Server};

const MAX_COMPLETIONS: usize = 100;

/// The result of a request that may take several rounds.
pub(super) enum Step {
    Done(Value),
    Asking(Value),
}

impl Job {
    /// Whether the method exists here. Only what the server has is offered, and answered.
    pub(super) fn serves(&self, method: &str) -> bool {
        #[cfg(feature = "client")]
        if self.relay_for(method).is_some() {
            return true;
        }
        let library = self.server().library();
        let handshake_only = [
            "ping",
            "logging/setLevel",
            "resources/subscribe",
            "resources/unsubscribe",
        ];
        match method.split('/').next() {
            _ if self.revision.is_stateless() && handshake_only.contains(&method) => false,
            Some("prompts") => library.has_prompts(),
            Some("resources") => library.has_resources(),
            Some("completion") => library.has_prompts() || library.has_resources(),
            _ => true,
        }
    }

    pub(super) fn describe_server(&self) -> Value {
        let mut capabilities = json!({"tools": {"listChanged": true}, "logging": {}});
        let offers = [
            ("prompts/list", "prompts", json!({"listChanged": true})),
            (
                "resources/list",
                "resources",
                json!({"listChanged": true, "subscribe": self.server().library().has_resources()}),
            ),
            ("completion/complete", "completions", json!({})),
        ];
        for (_, name, details) in offers
            .into_iter()
            .filter(|(method, ..)| self.serves(method))
        {
            capabilities[name] = details;
        }
        let identity = self.server().identity();
        json!({
            "capabilities": capabilities,
            "serverInfo": {"name": identity.name, "version": identity.version},
            "instructions": identity.instructions,
        })
    }

    pub(super) fn list_prompts(&self) -> Value {
        json!({"prompts": self.server().library().prompts(self.context.caller())})
    }

    pub(super) fn list_resources(&self) -> Value {
        json!({"resources": self.server().library().resources(self.context.caller(), false)})
    }

    pub(super) fn list_resource_templates(&self) -> Value {
        json!({"resourceTemplates": self.server().library().resources(self.context.caller(), true)})
    }

    pub(super) async fn get_prompt(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Step, RpcError> {
        let output = self
            .server()
            .call(Target::Prompt(name), Ok(arguments), &self.context)
            .await;
        self.step(output.map(|output| {
            let messages = output.content().iter().map(|content| {
                json!({"role": content.role(), "content": WireBlock(content, self.revision)})
            });
            json!({"messages": Value::from_iter(messages)})
        }))
    }

    pub(super) async fn read_resource(&self, uri: &str) -> Result<Step, RpcError> {
        match self.server().read_resource(uri, &self.context).await {
            Err(error) if ["unknown_resource", "not_found"].contains(&error.code()) => {
                Err(RpcError::resource_not_found(uri, error.message()))
            }
            contents => self.step(contents.map(|contents| json!({"contents": contents}))),
        }
    }

    pub(super) async fn complete(
        &self,
        reference: &Value,
        argument: &str,
        typed: &str,
    ) -> Result<Value, RpcError> {
        let target = match (reference["name"].as_str(), reference["uri"].as_str()) {
            (_, Some(template)) => Target::Resource(template),
            (name, None) => Target::Prompt(name.unwrap_or_default()),
        };
        let values = self
            .server()
            .complete(target, argument, typed, &self.context)
            .await;
        let mut values = values.map_err(|error| self.rpc_error(&error))?;
        let total = values.len();
        values.truncate(MAX_COMPLETIONS);
        Ok(
            json!({"completion": {"values": values, "total": total, "hasMore": total > MAX_COMPLETIONS}}),
        )
    }

    pub(super) fn subscribe(&self, uri: String) -> Result<(), RpcError> {
        if !self
            .server()
            .library()
            .may_watch(&uri, self.context.caller())
        {
            return Err(RpcError::resource_not_found(
                &uri,
                "There is no such resource",
            ));
        }
        let subscriptions = &mut self.session.state().subscriptions;
        let bytes = uri.len() + subscriptions.iter().map(String::len).sum::<usize>();
        let is_full = subscriptions.len() >= MAX_SUBSCRIPTIONS || bytes > MAX_SUBSCRIBED_BYTES;
        if is_full && !subscriptions.contains(&uri) {
            let message = format!(
                "A client may watch at most {MAX_SUBSCRIPTIONS} resources, with {} KiB of addresses",
                MAX_SUBSCRIBED_BYTES >> 10
            );
            return Err(RpcError::invalid_params(message));
        }
        subscriptions.insert(uri);
        Ok(())
    }

    pub(super) fn keep_watchable(&self, uris: &mut Vec<String>) {
        uris.truncate(MAX_SUBSCRIPTIONS);
        uris.retain(|uri| {
            self.server()
                .library()
                .may_watch(uri, self.context.caller())
        });
    }

    /// Gives `None` once the client has stopped listening, or the server is stopping.
    pub(super) async fn next_change(
        &self,
        listener: &mut Listener,
        watched: &[String],
    ) -> Option<Change> {
        tokio::select! {
            biased;
            () = self.context.cancelled() => None,
            change = listener.next(|| watched.to_vec()) => Some(change),
            () = self.session.closed.cancelled() => None,
        }
    }

    fn step(&self, result: Result<Value>) -> Result<Step, RpcError> {
        match result {
            Ok(result) => Ok(Step::Done(result)),
            Err(error) if error.kind() == Kind::AnotherRound => {
                self.input_required().map(Step::Asking)
            }
            Err(error) => Err(self.rpc_error(&error)),
        }
    }

    fn server(&self) -> &Server {
        &self.session.server
    }
}
