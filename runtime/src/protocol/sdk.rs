//! The one module that names rmcp. Only JSON crosses its border.
//!
//! rmcp negotiates the revision, checks each method's parameters, and shapes each result for the
//! client's revision.

#![expect(
    deprecated,
    reason = "logging and subscriptions are still served to older clients"
)]

use std::sync::Mutex;

use rmcp::model::{
    ClientJsonRpcMessage, CompleteRequestParams, CompleteResult, CustomRequest, CustomResult,
    GetPromptRequestParams, GetPromptResponse, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
    ReadResourceResponse, ServerConfig, SetLevelRequestParams, SubscribeRequestParams,
    SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, SubscriptionContext, serve_directly};
use rmcp::transport::OneshotTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::encode::{ResultMeta, RpcError};
use super::job::Job;
use super::methods::Step;
use super::request::unreadable;
use crate::lock;
use crate::server::Listener;

/// rmcp takes one of these whose parameters are wrong for a method that it does not know.
const METHODS: [&str; 14] = [
    "completion/complete",
    "initialize",
    "logging/setLevel",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "subscriptions/listen",
    "tools/list",
];

pub(super) async fn answer(job: &Job, method: &str, params: Value) -> Result<Value, RpcError> {
    if !job.serves(method) {
        return Err(RpcError::unknown_method(method));
    }
    let request = json!({"jsonrpc": "2.0", "id": job.id, "method": method, "params": params});
    let request: ClientJsonRpcMessage = serde_json::from_value(request).map_err(unreadable)?;
    let handshake = json!({
        "protocolVersion": job.revision.name(),
        "capabilities": {},
        "clientInfo": {"name": "", "version": ""},
    });
    let handler = Handler {
        // Before the acknowledgement, so that no change after it is missed.
        listener: Mutex::new(Some(job.session.server.changes().subscribe())),
        job: job.clone(),
    };

    let (transport, mut messages) = OneshotTransport::<RoleServer>::new(request);
    let _service = serve_directly(handler, transport, serde_json::from_value(handshake).ok());
    while let Some(message) = messages.recv().await {
        let mut message = json!(message);
        if let Some(error) = message.get_mut("error") {
            return Err(serde_json::from_value(error.take()).unwrap_or_else(unreadable));
        }
        if let Some(result) = message.get_mut("result") {
            if job.revision.is_stateless() && result.get("_meta").is_none() {
                result["_meta"] = json!(ResultMeta::of(job.session.server.identity()));
            }
            return Ok(result.take());
        }
        job.outbox.wait_for_room().await;
        job.outbox.send(&message);
    }
    Err(RpcError::internal("The request was dropped"))
}

struct Handler {
    job: Job,
    listener: Mutex<Option<Listener>>,
}

type Answer<T> = Result<T, ErrorData>;
type Page = Option<PaginatedRequestParams>;
type Request = RequestContext<RoleServer>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = self.job.describe_server();
        info["protocolVersion"] = json!(ServerConfig::default().protocol_version);
        typed(info).unwrap_or_default()
    }

    /// The job fills this in, since a trip through rmcp's types would copy each schema three times.
    async fn list_tools(&self, _: Page, _: Request) -> Answer<ListToolsResult> {
        typed(json!({"tools": []}))
    }

    async fn list_prompts(&self, _: Page, _: Request) -> Answer<ListPromptsResult> {
        typed(self.job.list_prompts())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Request,
    ) -> Answer<GetPromptResponse> {
        let arguments = request.arguments.unwrap_or_default();
        match self.job.get_prompt(&request.name, arguments).await? {
            Step::Done(result) => typed(result).map(GetPromptResponse::Complete),
            Step::Asking(result) => typed(result).map(GetPromptResponse::InputRequired),
        }
    }

    async fn list_resources(&self, _: Page, _: Request) -> Answer<ListResourcesResult> {
        typed(self.job.list_resources())
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Request,
    ) -> Answer<ListResourceTemplatesResult> {
        typed(self.job.list_resource_templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Request,
    ) -> Answer<ReadResourceResponse> {
        match self.job.read_resource(&request.uri).await? {
            Step::Done(result) => typed(result).map(ReadResourceResponse::Complete),
            Step::Asking(result) => typed(result).map(ReadResourceResponse::InputRequired),
        }
    }

    async fn complete(&self, request: CompleteRequestParams, _: Request) -> Answer<CompleteResult> {
        let argument = &request.argument;
        typed(
            self.job
                .complete(&json!(request.r#ref), &argument.name, &argument.value)
                .await?,
        )
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: Request) -> Answer<()> {
        self.job.session.state().log_level = Some(typed(json!(request.level))?);
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, _: Request) -> Answer<()> {
        Ok(self.job.subscribe(request.uri)?)
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Request) -> Answer<()> {
        self.job.session.state().subscriptions.remove(&request.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        let mut accepted = requested.clone();
        if let Some(uris) = &mut accepted.resource_subscriptions {
            self.job.keep_watchable(uris);
        }
        Some(accepted)
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Answer<()> {
        let Some(mut listener) = lock(&self.listener).take() else {
            return Ok(());
        };
        let watched = subscription
            .accepted()
            .resource_subscriptions
            .as_deref()
            .unwrap_or_default();
        while let Some(change) = self.job.next_change(&mut listener, watched).await {
            let change = typed(json!({"method": change.method(), "params": change.params()}))?;
            // The sink refuses whatever the client did not ask for.
            let _ = subscription.sink().send(change).await;
        }
        Ok(())
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        _: Request,
    ) -> Answer<CustomResult> {
        if METHODS.contains(&method.as_str()) {
            Err(RpcError::invalid_params(format!("The parameters do not fit `{method}`")).into())
        } else {
            Err(RpcError::unknown_method(&method).into())
        }
    }
}

impl From<RpcError> for ErrorData {
    fn from(error: RpcError) -> Self {
        Self::new(
            rmcp::model::ErrorCode(error.code),
            error.message,
            error.data,
        )
    }
}

fn typed<T: DeserializeOwned>(json: Value) -> Answer<T> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
