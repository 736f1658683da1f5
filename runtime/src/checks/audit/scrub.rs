//! Makes arguments and results fit to keep: masked, redacted and bounded.

use std::borrow::Cow;
use std::cell::Cell;
use std::iter::{empty, once};

use serde::ser::{SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use crate::checks::confirm;
use crate::secrets::MASK;
use crate::{JsonObject, Secrets, ToolSpec};

const MAX_TEXT_BYTES: usize = 2 << 10;
/// Each argument has its own allowance, so that a large one cannot hide the rest.
const MAX_ARGUMENT_BYTES: usize = 4 << 10;
const MAX_ARGUMENTS: usize = 64;
/// What any value counts as, however short.
const VALUE_BYTES: usize = 8;
const MAX_SECRET_PARTS: usize = 256;
const CUT: &str = "[truncated]";

pub(super) struct Scrubber<'a> {
    secrets: &'a Secrets,
    tool: Option<&'a ToolSpec>,
    /// The values of this call's secret arguments, which a result may repeat.
    given: Option<Secrets>,
}

impl<'a> Scrubber<'a> {
    pub(super) fn new(
        secrets: &'a Secrets,
        tool: Option<&'a ToolSpec>,
        arguments: Option<&JsonObject>,
    ) -> Self {
        let mut given = None;
        for name in tool.iter().flat_map(|tool| &tool.secret_arguments) {
            if let Some(secret) = arguments.and_then(|all| all.get(*name)) {
                let secrets = given.get_or_insert_with(Secrets::default);
                leaves(secret)
                    .take(MAX_SECRET_PARTS)
                    .for_each(|leaf| secrets.add(&leaf));
            }
        }
        Self {
            secrets,
            tool,
            given,
        }
    }

    pub(super) fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = self.secrets.redact(text);
        if let Some(given) = &self.given {
            text = given.redact(&text).into_owned().into();
        }
        if text.len() <= MAX_TEXT_BYTES {
            return text;
        }
        let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        format!("{start}[truncated: {} bytes]", text.len()).into()
    }

    pub(super) fn arguments(&self, arguments: &JsonObject) -> Option<Box<RawValue>> {
        to_raw_value(&Arguments(self, arguments)).ok()
    }

    /// A secret may have been sent under a misspelt name, or to a misspelt tool.
    fn is_masked(&self, name: &str) -> bool {
        self.tool.is_none_or(|tool| {
            let is_declared = || {
                tool.input_schema["properties"].get(name).is_some()
                    || confirm::key(tool) == Some(name)
            };
            (tool.secret_arguments.iter()).any(|secret| *secret == name || !is_declared())
        })
    }
}

/// The strings and numbers in a value.
fn leaves(value: &Value) -> Box<dyn Iterator<Item = String> + '_> {
    match value {
        Value::String(text) => Box::new(once(text.clone())),
        Value::Number(number) => Box::new(once(number.to_string())),
        Value::Array(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Object(fields) => Box::new(fields.values().flat_map(leaves)),
        Value::Null | Value::Bool(_) => Box::new(empty()),
    }
}

struct Arguments<'a>(&'a Scrubber<'a>, &'a JsonObject);

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(scrubber, arguments) = *self;
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in arguments.iter().take(MAX_ARGUMENTS) {
            map.serialize_key(&scrubber.text(name))?;
            if scrubber.is_masked(name) {
                map.serialize_value(MASK)?;
            } else {
                let room = &Cell::new(MAX_ARGUMENT_BYTES);
                map.serialize_value(&Bounded {
                    scrubber,
                    value,
                    room,
                })?;
            }
        }
        if arguments.len() > MAX_ARGUMENTS {
            map.serialize_entry(CUT, &())?;
        }
        map.end()
    }
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    scrubber: &'a Scrubber<'a>,
    value: &'a Value,
    room: &'a Cell<usize>,
}

impl Bounded<'_> {
    fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let text = self.scrubber.text(text);
        self.spend(text.len());
        text
    }

    fn spend(&self, bytes: usize) {
        self.room.update(|room| room.saturating_sub(bytes));
    }
}

impl Serialize for Bounded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spend(VALUE_BYTES);
        match self.value {
            Value::String(text) => serializer.serialize_str(&self.text(text)),
            Value::Array(items) => {
                let mut list = serializer.serialize_seq(None)?;
                for value in items {
                    if self.room.get() == 0 {
                        list.serialize_element(CUT)?;
                        break;
                    }
                    list.serialize_element(&Self { value, ..*self })?;
                }
                list.end()
            }
            Value::Object(fields) => {
                let mut map = serializer.serialize_map(None)?;
                for (name, value) in fields {
                    if self.room.get() == 0 {
                        map.serialize_entry(CUT, &())?;
                        break;
                    }
                    map.serialize_entry(&self.text(name), &Self { value, ..*self })?;
                }
                map.end()
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
