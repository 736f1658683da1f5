//! The messages that the server sends.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::decode::RequestId;
use super::revision::Revision;
use crate::content::Block;
use crate::server::Identity;
use crate::tool::Listed;
use crate::{Capability, Content, JsonObject, ToolOutput};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RpcError {
    pub(crate) code: i32,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<Value>,
}

impl RpcError {
    pub(crate) fn parse(message: impl Into<String>) -> Self {
        Self::new(-32700, message)
    }

    pub(crate) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, message)
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, message)
    }

    pub(crate) fn unsupported_revision(requested: &str) -> Self {
        let data = json!({"requested": requested, "supported": Revision::ALL.map(Revision::name)});
        Self::new(-32022, "Unsupported protocol version").with_data(data)
    }

    pub(super) fn unknown_method(method: &str) -> Self {
        let method = &method[..method.floor_char_boundary(128)];
        Self::new(-32601, format!("No method is named `{method}`"))
    }

    /// rmcp changes the code for the revision that has none of its own.
    pub(super) fn resource_not_found(uri: &str, message: &str) -> Self {
        Self::new(-32002, message).with_data(json!({"uri": uri}))
    }

    pub(super) fn header_mismatch(header: &str) -> Self {
        Self::new(
            -32020,
            format!("The header {header} is missing, or differs from the body"),
        )
    }

    pub(super) fn missing_capability(capability: Capability) -> Self {
        let message = format!("This needs a client that supports {}", capability.name());
        Self::new(-32021, message)
            .with_data(json!({"requiredCapabilities": {capability.name(): {}}}))
    }

    pub(super) fn with_data(mut self, data: Value) -> Self {
        self.data = Some(data);
        self
    }

    fn new(code: i32, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }
}

pub(super) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

/// The answer to a request. It has no id if the request's could not be read.
pub(crate) struct Reply<'a, T>(
    pub(crate) Option<&'a RequestId>,
    pub(crate) Result<T, RpcError>,
);

impl<'a> Reply<'a, ()> {
    pub(crate) fn error(id: Option<&'a RequestId>, error: RpcError) -> Self {
        Self(id, Err(error))
    }
}

impl<T: Serialize> Serialize for Reply<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", "2.0")?;
        if let Some(id) = self.0 {
            map.serialize_entry("id", id)?;
        }
        match &self.1 {
            Ok(result) => map.serialize_entry("result", result)?,
            Err(error) => map.serialize_entry("error", error)?,
        }
        map.end()
    }
}

#[derive(Serialize)]
pub(super) struct ToolList<'a> {
    pub(super) tools: Vec<Listed<'a>>,
    /// What the client's revision has in every list.
    #[serde(flatten)]
    pub(super) rest: JsonObject,
}

/// A tool's result, as one revision writes it.
pub(super) struct CallResult<'a> {
    pub(super) output: &'a ToolOutput,
    pub(super) revision: Revision,
    pub(super) server: &'a Identity,
}

impl Serialize for CallResult<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("content", &Blocks(&self.output.content, self.revision))?;
        if let Some(structured) = &self.output.structured {
            map.serialize_entry("structuredContent", structured)?;
        }
        map.serialize_entry("isError", &self.output.is_error)?;
        if self.revision.is_stateless() {
            map.serialize_entry("resultType", "complete")?;
            map.serialize_entry("_meta", &ResultMeta::of(self.server))?;
        }
        map.end()
    }
}

#[derive(Serialize)]
pub(super) struct ResultMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server: ServerInfo<'a>,
}

#[derive(Serialize)]
struct ServerInfo<'a> {
    name: &'a str,
    version: &'a str,
}

impl<'a> ResultMeta<'a> {
    pub(super) fn of(Identity { name, version, .. }: &'a Identity) -> Self {
        let server = ServerInfo { name, version };
        Self { server }
    }
}

struct Blocks<'a>(&'a [Content], Revision);

impl Serialize for Blocks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|content| WireBlock(content, self.1)))
    }
}

/// A block that the client's revision lacks is described in text, so that the rest gets through.
pub(super) struct WireBlock<'a>(pub(super) &'a Content, pub(super) Revision);

impl Serialize for WireBlock<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stand_in;
        let text = match &self.0.0 {
            Block::Text(text) => text,
            Block::Json(block) => {
                let kind = block["type"].as_str().unwrap_or_default();
                if self.1.has_content_type(kind) {
                    return block.serialize(serializer);
                }
                let about = block["uri"].as_str().or(block["mimeType"].as_str());
                stand_in = format!("[{kind}: {}]", about.unwrap_or_default());
                &stand_in
            }
        };
        serializer.collect_map([("type", "text"), ("text", text)])
    }
}
