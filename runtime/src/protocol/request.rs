//! Reads the parameters that all requests share, and those of `tools/call`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::decode::Text;
use super::encode::RpcError;
use super::peer::{Capabilities, Client};
use super::revision::Revision;
use super::round::Round;
use crate::error::Kind;
use crate::{Capability, Error, JsonObject, LogLevel, Result, ResultExt};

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
    #[serde(borrow)]
    uri: Option<Text<'a>>,
    #[serde(rename = "requestState")]
    state: Option<String>,
    #[serde(rename = "inputResponses")]
    responses: Option<JsonObject>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(borrow, rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<Value>,
    #[serde(rename = "progressToken")]
    progress_token: Option<Value>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    log_level: Option<LogLevel>,
}

/// The parts of a request that HTTP repeats in headers, for proxies to route by.
pub(crate) struct Mirror<'a> {
    pub(crate) revision: Option<&'a str>,
    pub(crate) method: Option<&'a str>,
    pub(crate) name: Option<&'a str>,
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
                capabilities: Capabilities::declared(&capabilities),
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

    pub(super) fn log_level(&self) -> Option<LogLevel> {
        self.meta.as_ref()?.log_level
    }

    pub(super) fn take_round(
        &mut self,
        client: &Client,
        method: &str,
        raw: Option<&RawValue>,
    ) -> Option<Box<Round>> {
        let may_be_asked = Capability::ALL
            .into_iter()
            .any(|each| client.supports(each));
        if !client.revision.is_stateless() || !(may_be_asked || self.state.is_some()) {
            return None;
        }
        let responses = self.responses.take().unwrap_or_default();
        Some(Box::new(Round::new(
            method,
            raw?.get(),
            self.state.take(),
            responses,
        )))
    }

    /// A proxy that judged a stateless request by its headers must not have been misled.
    pub(super) fn check_against(&self, mirror: &Mirror<'_>, method: &str) -> Result<(), RpcError> {
        let Some(Text(revision)) = self.meta.as_ref().and_then(|meta| meta.revision.as_ref())
        else {
            return Ok(());
        };
        let check = |header, same: bool| {
            same.then_some(())
                .ok_or_else(|| RpcError::header_mismatch(header))
        };
        check("MCP-Protocol-Version", mirror.revision == Some(revision))?;
        if !Revision::named(revision).is_some_and(Revision::is_stateless) {
            return Ok(());
        }
        check("Mcp-Method", mirror.method == Some(method))?;
        let name = match method {
            "tools/call" | "prompts/get" => &self.name,
            "resources/read" => &self.uri,
            _ => &None,
        };
        check(
            "Mcp-Name",
            name.as_ref()
                .is_none_or(|name| mirror.name.is_some_and(|header| spells(header, &name.0))),
        )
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

fn spells(header: &str, text: &str) -> bool {
    match header
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="))
    {
        Some(encoded) => BASE64_STANDARD
            .decode(encoded)
            .is_ok_and(|bytes| bytes == text.as_bytes()),
        None => header == text,
    }
}

/// Parameters as a value. [`Params::read`] has held them to the limits.
pub(super) fn parse(params: Option<&RawValue>) -> Result<Value, RpcError> {
    serde_json::from_str(params.map_or("{}", RawValue::get)).map_err(unreadable)
}

/// The client's response to a question.
pub(super) fn answer_in(outcome: Result<&RawValue, &RawValue>) -> Result<Value> {
    let (Ok(raw) | Err(raw)) = outcome;
    let value = (!has_too_many_values(raw.get())).then(|| parse(Some(raw)).ok());
    let value = value
        .flatten()
        .or_fail("invalid_answer", "The client's answer cannot be read")?;
    if outcome.is_ok() {
        return Ok(value);
    }
    let reason = value["message"].as_str().unwrap_or("it gave no reason");
    Err(Error::new(
        "unanswered",
        format!("The client would not answer: {reason}"),
    ))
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
    // The quick count takes in what is inside strings too, so it is never too low.
    json.len() > MAX_VALUES
        && memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count() > MAX_VALUES
        && json
            .bytes()
            .filter(starts_a_value)
            .nth(MAX_VALUES)
            .is_some()
}
