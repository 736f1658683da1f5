//! A tool's owned parameters: their schemas, defaults and bounds, and how they are read.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::definition::{Definition, SchemaFn};
use super::inject::Invocation;
use crate::schema::portable::{self, Direction};
use crate::schema::validate::invalid_arguments;
use crate::{Completion, Error, JsonObject, Result, ResultExt};

type DecodeError = serde_path_to_error::Error<serde_json::Error>;
type Decoded<T> = Result<T, DecodeError>;

/// A type that the model can supply.
#[diagnostic::on_unimplemented(
    message = "the model cannot supply a `{Self}`, since it has no schema",
    label = "write `#[grove_type]` on this type",
    note = "if the server supplies it, as with state or a permit, borrow it: `&{Self}`"
)]
pub trait Argument: Sized {
    fn schema(generator: &mut SchemaGenerator) -> Schema;
    fn decode(value: Value) -> Decoded<Self>;
    fn try_decode(value: &Value) -> Decoded<()>;
    fn is_optional() -> bool;
}

#[diagnostic::do_not_recommend]
impl<T: JsonSchema + DeserializeOwned> Argument for T {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn decode(value: Value) -> Decoded<Self> {
        serde_path_to_error::deserialize(value)
    }

    fn try_decode(value: &Value) -> Decoded<()> {
        serde_path_to_error::deserialize::<_, T>(value).map(drop)
    }

    fn is_optional() -> bool {
        // Unlike a test of whether null is accepted, this tells `Option<Value>` from `Value`.
        T::schema_id().starts_with("Option<")
    }
}

/// An [`Argument`], with the advice that suits an `Arc`, a `Mutex` or a permit.
#[diagnostic::on_unimplemented(
    message = "the model cannot supply a `{Self}`; to get it from the server, borrow it",
    label = "write `&` before this type",
    note = "owned parameters come from the model, and need `#[grove_type]`"
)]
pub trait NotState: Argument {}

#[diagnostic::do_not_recommend]
impl<T: Argument> NotState for T {}

/// Tells a null from an absent argument. The compiler finds the inherent items if `T` is an
/// `Option<Option<_>>` under any name, else [`NotNullable`]'s.
pub struct Nullable<T>(PhantomData<T>);

/// Makes the value that a null stands for, if that differs from an absent argument's.
type Null<T> = Option<fn() -> T>;

impl<T> Nullable<Option<Option<T>>> {
    pub const NULL: Null<Option<Option<T>>> = Some(|| Some(None));

    pub fn is_absent(value: &Option<Option<T>>) -> bool {
        value.is_none()
    }
}

pub trait NotNullable<T> {
    const NULL: Null<T> = None;

    fn is_absent(_: &T) -> bool {
        false
    }
}

impl<T> NotNullable<T> for Nullable<T> {}

/// An `Argument`'s functions, usable without its bounds.
pub struct Codec<T> {
    schema: SchemaFn,
    decode: fn(Value) -> Decoded<T>,
    try_decode: fn(&Value) -> Decoded<()>,
    optional: fn() -> bool,
    null: Null<T>,
}

impl<T> Codec<T> {
    #[expect(clippy::new_without_default, reason = "it is only made in constants")]
    pub const fn new() -> Self
    where
        T: Argument,
    {
        Self {
            schema: T::schema,
            decode: T::decode,
            try_decode: T::try_decode,
            optional: T::is_optional,
            null: None,
        }
    }

    pub const fn new_unless_state() -> Self
    where
        T: NotState,
    {
        Self::new()
    }

    pub const fn with_null(self, null: Null<T>) -> Self {
        Self { null, ..self }
    }

    pub fn parameter(&self, name: &'static str, description: String) -> Parameter {
        Parameter {
            name,
            description,
            type_schema: self.schema,
            try_decode: self.try_decode,
            optional: (self.optional)(),
            nullable: self.null.is_some(),
            header: None,
            default: None,
            min: None,
            max: None,
            clamped: false,
            secret: false,
            completer: None,
        }
    }

    pub fn take(&self, call: &mut Invocation, name: &str) -> Result<T> {
        let value = call.arguments.get_mut(name).map(Value::take);
        if let (Some(Value::Null), Some(null)) = (&value, self.null) {
            return Ok(null());
        }
        let decoded = (self.decode)(value.unwrap_or_default());
        decoded.map_err(|error| invalid_arguments(&[describe(name, &error)]))
    }
}

fn describe(name: &str, error: &DecodeError) -> String {
    let place = match error.path().to_string() {
        path if path == "." => name.to_owned(),
        path if path.starts_with('[') => format!("{name}{path}"),
        path => format!("{name}.{path}"),
    };
    format!("`{place}`: {}", error.inner())
}

/// One owned parameter.
pub struct Parameter {
    pub(crate) name: &'static str,
    description: String,
    type_schema: SchemaFn,
    try_decode: fn(&Value) -> Decoded<()>,
    optional: bool,
    nullable: bool,
    header: Option<&'static str>,
    default: Option<Value>,
    min: Option<Value>,
    max: Option<Value>,
    clamped: bool,
    pub(crate) secret: bool,
    pub(super) completer: Option<fn() -> Definition>,
}

impl Parameter {
    // A value that cannot be serialized becomes `null`, which `schema` then reports.
    pub fn with_default(mut self, default: impl Serialize) -> Self {
        self.default = Some(json(&default).unwrap_or_default());
        self
    }

    pub fn with_min(mut self, min: impl Serialize) -> Self {
        self.min = Some(json(&min).unwrap_or_default());
        self
    }

    pub fn with_max(mut self, max: impl Serialize) -> Self {
        self.max = Some(json(&max).unwrap_or_default());
        self
    }

    pub fn completed_by<C: Completion>(mut self) -> Self {
        self.completer = Some(C::__definition);
        self
    }

    pub fn in_header(mut self, header: &'static str) -> Self {
        self.header = Some(header);
        self
    }

    pub fn clamped(mut self) -> Self {
        self.clamped = true;
        self
    }

    pub fn secret(mut self) -> Self {
        self.secret = true;
        self
    }

    pub(crate) fn description_in<'a>(&self, schema: &'a Value) -> &'a str {
        schema["properties"][self.name]["description"]
            .as_str()
            .unwrap_or_default()
    }

    pub(crate) fn is_required(&self) -> bool {
        self.default.is_none() && !self.optional
    }

    /// Moves an out-of-range number to its bound, if the parameter asks for that.
    pub(crate) fn clamp(&self, arguments: &mut Value) {
        if let Some(value) = arguments.get_mut(self.name).filter(|_| self.clamped)
            && let Some(bound) = self.broken_bound(value.as_f64())
        {
            *value = bound.clone();
        }
    }

    pub(crate) fn fill_default(&self, arguments: &mut JsonObject) {
        // `None` is written as null, which a nullable parameter would read as `Some(None)`.
        if let Some(default) = (self.default.as_ref()).filter(|it| !(self.nullable && it.is_null()))
        {
            let entry = arguments.entry(self.name);
            entry.or_insert_with(|| default.clone());
        }
    }

    /// What the type refuses although its schema allows it, such as a number too wide for a `u32`.
    pub(crate) fn decoding_problem(&self, arguments: &JsonObject) -> Option<String> {
        let error = (self.try_decode)(arguments.get(self.name)?).err()?;
        Some(describe(self.name, &error))
    }

    fn broken_bound(&self, number: Option<f64>) -> Option<&Value> {
        let number = Some(number?);
        let min = self.min.as_ref().filter(|min| number < min.as_f64());
        min.or(self.max.as_ref().filter(|max| number > max.as_f64()))
    }

    pub(crate) fn schema(&self, generator: &mut SchemaGenerator) -> Result<Value> {
        let mut schema = (self.type_schema)(generator).to_value();
        if !self.is_required() {
            portable::drop_null(&mut schema);
        }
        portable::rewrite(&mut schema, Direction::Input);

        let bounds = self.state_bounds(&mut schema)?;
        let own = schema["description"].as_str().unwrap_or_default();
        let parts = [self.description.as_str(), &bounds, own];
        let description =
            Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ");
        if self.nullable {
            schema
                .as_object_mut()
                .map(|it| it.shift_remove("description"));
            schema = serde_json::json!({"anyOf": [schema, {"type": "null"}]});
        }
        if let Some(header) = self.header {
            schema["x-mcp-header"] = header.into();
        }
        if !description.is_empty() {
            schema["description"] = description.into();
        }

        if let Some(default) = &self.default {
            if let Some(bound) = self.broken_bound(default.as_f64()) {
                return Err(self.mistake(&format!(
                    "has the default {default}, beyond its bound {bound}"
                )));
            }
            if (self.try_decode)(default).is_err() {
                return Err(self.mistake(&format!("cannot have the default {default}")));
            }
            if !default.is_null() {
                schema["default"] = default.clone();
            }
        }
        Ok(schema)
    }

    /// Adds the bounds to the schema. Returns them in words, since some clients drop the keywords.
    fn state_bounds(&self, schema: &mut Value) -> Result<String> {
        let range = match (&self.min, &self.max) {
            (None, None) => return Ok(String::new()),
            (Some(min), None) => format!("At least {min}"),
            (None, Some(max)) => format!("At most {max}"),
            (Some(min), Some(max)) if min.as_f64() <= max.as_f64() => {
                format!("From {min} to {max}")
            }
            (Some(_), Some(_)) => return Err(self.mistake("has a `min` above its `max`")),
        };
        let (keywords, unit, fits): (_, _, fn(&Value) -> bool) = match schema["type"].as_str() {
            Some("integer") => (["minimum", "maximum"], "", |bound| {
                bound.is_i64() || bound.is_u64()
            }),
            Some("number") => (["minimum", "maximum"], "", Value::is_number),
            _ if self.clamped => return Err(self.mistake("is no number, so it cannot `clamp`")),
            Some("string") => (["minLength", "maxLength"], " characters", Value::is_u64),
            Some("array") => (["minItems", "maxItems"], " items", Value::is_u64),
            _ => return Err(self.mistake("is no number, text or list, so it has no bounds")),
        };
        for (keyword, bound) in keywords.into_iter().zip([&self.min, &self.max]) {
            match bound {
                Some(bound) if fits(bound) => schema[keyword] = bound.clone(),
                Some(bound) => return Err(self.mistake(&format!("cannot have the bound {bound}"))),
                None => {}
            }
        }
        let one = self
            .max
            .as_ref()
            .or(self.min.as_ref())
            .is_some_and(|last| last == 1);
        Ok(format!(
            "{range}{}.",
            if one {
                unit.trim_end_matches('s')
            } else {
                unit
            }
        ))
    }

    fn mistake(&self, problem: &str) -> Error {
        Error::assembly(format!("the parameter `{}` {problem}", self.name))
    }
}

pub fn json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).or_fail("unserializable", "A value could not be written as JSON")
}

/// The arguments of a typed request.
pub fn object<const N: usize>(fields: [Option<(&str, Result<Value>)>; N]) -> Result<JsonObject> {
    fields
        .into_iter()
        .flatten()
        .map(|(name, value)| Ok((name.to_owned(), value?)))
        .collect()
}
