//! Reads the parameters that all requests share, and those of `tools/call`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::decode::Text;
use super::encode::RpcError;
use super::peer::Client;
use super::revision::Revision;
use crate::error::Kind;
use crate::{Error, JsonObject, Result};

/// A parsed value takes far more memory than its text, so their number has a limit of its own.
const MAX_VALUES: usize = 250_000;

#[derive(Default, Deserialize)]
pub(super) struct Params<'a> {
    #[serde(borrow)]
    pub(super) name: Option<Text<'a>>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(borrow, rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<Value>,
    #[serde(rename = "progressToken")]
    progress_token: Option<Value>,
}

impl<'a> Params<'a> {
    pub(super) fn read(params: Option<&'a RawValue>) -> Result<Self, RpcError> {
        match params.map(RawValue::get) {
            None => Ok(Self::default()),
            Some(text) if has_too_many_values(text) => Err(RpcError::invalid_params(format!(
                "The parameters hold more than the limit of {MAX_VALUES} values"
            ))),
            Some(text) if text.starts_with('{') => serde_json::from_str(text).map_err(unreadable),
            Some(_) => Err(RpcError::invalid_params("`params` must be an object")),
        }
    }

    /// The name alone, from parameters that may be unfit to read whole.
    pub(super) fn name_in(params: Option<&'a RawValue>) -> Option<Text<'a>> {
        #[derive(Deserialize)]
        struct Named<'a> {
            #[serde(borrow)]
            name: Text<'a>,
        }

        Some(serde_json::from_str::<Named>(params?.get()).ok()?.name)
    }

    /// The client that the request describes, if it does.
    pub(super) fn take_client(&mut self) -> Result<Option<Arc<Client>>, RpcError> {
        let Some(Meta {
            revision: Some(Text(name)),
            capabilities,
            ..
        }) = &mut self.meta
        else {
            return Ok(None);
        };
        let revision = Revision::named(name).ok_or_else(|| RpcError::unsupported_revision(name))?;
        match capabilities.take() {
            Some(capabilities) if capabilities.is_object() => Ok(Some(Arc::new(Client {
                revision,
                capabilities,
            }))),
            _ if revision.is_stateless() => Err(RpcError::invalid_params(
                "`_meta` lacks io.modelcontextprotocol/clientCapabilities",
            )),
            _ => Ok(None),
        }
    }

    pub(super) fn take_progress_token(&mut self) -> Option<Value> {
        let token = self.meta.as_mut()?.progress_token.take();
        token.filter(|token| token.is_string() || token.is_i64() || token.is_u64())
    }

    pub(super) fn arguments(&self) -> Result<JsonObject> {
        let Some(arguments) = self.arguments.map(RawValue::get) else {
            return Ok(JsonObject::new());
        };
        let refuse =
            |message| Error::new("unreadable_arguments", message).of_kind(Kind::BadRequest);
        if !arguments.starts_with('{') {
            return Err(refuse("`arguments` must be an object".to_owned()));
        }
        serde_json::from_str(arguments).map_err(|error| refuse(unreadable(error).message))
    }
}

pub(super) fn unreadable(error: serde_json::Error) -> RpcError {
    let detail = error.to_string();
    let problem = if detail.contains("hex escape") {
        "a string holds half of a surrogate pair, as when text is cut inside an emoji"
    } else if detail.contains("recursion limit") {
        "values are nested more than 128 deep"
    } else {
        &detail[..detail.floor_char_boundary(256)]
    };
    RpcError::invalid_params(format!("The parameters cannot be read: {problem}"))
}

fn has_too_many_values(json: &str) -> bool {
    let (mut in_string, mut escaped) = (false, false);
    let starts_a_value = |byte: &u8| {
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        !in_string && matches!(byte, b',' | b'[' | b'{')
    };
    json.len() > MAX_VALUES
        && json
            .bytes()
            .filter(starts_a_value)
            .nth(MAX_VALUES)
            .is_some()
}
