//! The one module that names rmcp. Only JSON crosses its border.
//!
//! rmcp negotiates the revision, checks each method's parameters, and shapes each result for the
//! client's revision.

use rmcp::model::{
    ClientJsonRpcMessage, CustomRequest, CustomResult, ErrorCode, ListToolsResult,
    PaginatedRequestParams, ServerConfig,
};
use rmcp::service::{RequestContext, serve_directly};
use rmcp::transport::OneshotTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::decode::RequestId;
use super::encode::{ResultMeta, RpcError};
use super::request::unreadable;
use crate::{Context, ResultExt, Server};

/// rmcp takes one of these whose parameters are wrong for a method that it does not know.
const METHODS: [&str; 4] = ["initialize", "ping", "server/discover", "tools/list"];

pub(super) async fn answer(
    server: &Server,
    context: &Context,
    id: &RequestId,
    method: &str,
    params: Value,
) -> Result<Value, RpcError> {
    let peer = context
        .peer()
        .or_fail("internal_error", "There is no client");
    let peer = peer.map_err(|error| RpcError::internal(error.message()))?;
    let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let request: ClientJsonRpcMessage = serde_json::from_value(request).map_err(unreadable)?;
    let handshake = json!({
        "protocolVersion": peer.client.revision.name(),
        "capabilities": {},
        "clientInfo": {"name": "", "version": ""},
    });
    let handler = Handler {
        server: server.clone(),
        context: context.clone(),
    };

    let (transport, mut messages) = OneshotTransport::<RoleServer>::new(request);
    let _service = serve_directly(handler, transport, serde_json::from_value(handshake).ok());
    while let Some(message) = messages.recv().await {
        let mut message = json!(message);
        if let Some(error) = message.get_mut("error") {
            return Err(serde_json::from_value(error.take()).unwrap_or_else(unreadable));
        }
        if let Some(result) = message.get_mut("result") {
            if peer.client.revision.is_stateless() && result.get("_meta").is_none() {
                result["_meta"] = json!(ResultMeta::of(server.identity()));
            }
            return Ok(result.take());
        }
        peer.outbox.send(&message);
    }
    Err(RpcError::internal("The request was dropped"))
}

struct Handler {
    server: Server,
    context: Context,
}

type Answer<T> = Result<T, ErrorData>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let identity = self.server.identity();
        let info = json!({
            "protocolVersion": ServerConfig::default().protocol_version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": identity.name, "version": identity.version},
            "instructions": identity.instructions,
        });
        typed(info).unwrap_or_default()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Answer<ListToolsResult> {
        typed(json!({"tools": self.server.list_tools(self.context.caller()).await}))
    }

    async fn on_custom_request(
        &self,
        CustomRequest { method, .. }: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Answer<CustomResult> {
        let method = &method[..method.floor_char_boundary(128)];
        let (code, message) = if METHODS.contains(&method) {
            (
                ErrorCode::INVALID_PARAMS,
                format!("The parameters do not fit `{method}`"),
            )
        } else {
            (
                ErrorCode::METHOD_NOT_FOUND,
                format!("No method is named `{method}`"),
            )
        };
        Err(ErrorData::new(code, message, None))
    }
}

fn typed<T: DeserializeOwned>(json: Value) -> Answer<T> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
