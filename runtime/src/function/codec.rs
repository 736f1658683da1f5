//! The types that the model can supply, and how their values are read.

use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::definition::SchemaFn;
use super::inject::Invocation;
use crate::Result;
use crate::schema::validate::invalid_arguments;

type DecodeError = serde_path_to_error::Error<serde_json::Error>;
pub(super) type Decoded<T> = Result<T, DecodeError>;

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
        // To keep track of the path costs more than the decoding, so only a failure pays for it.
        T::deserialize(value)
            .or_else(|_| serde_path_to_error::deserialize(value))
            .map(drop)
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
    pub(super) schema: SchemaFn,
    decode: fn(Value) -> Decoded<T>,
    pub(super) try_decode: fn(&Value) -> Decoded<()>,
    pub(super) optional: fn() -> bool,
    pub(super) null: Null<T>,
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

    pub fn take(&self, call: &mut Invocation, name: &str) -> Result<T> {
        let value = call.arguments.get_mut(name).map(Value::take);
        if let (Some(Value::Null), Some(null)) = (&value, self.null) {
            return Ok(null());
        }
        let decoded = (self.decode)(value.unwrap_or_default());
        decoded.map_err(|error| invalid_arguments(&[describe(name, &error)]))
    }
}

pub(super) fn describe(name: &str, error: &DecodeError) -> String {
    let place = match error.path().to_string() {
        path if path == "." => name.to_owned(),
        path if path.starts_with('[') => format!("{name}{path}"),
        path => format!("{name}.{path}"),
    };
    format!("`{place}`: {}", error.inner())
}
