//! Finds what serde_json would pass off as an ordinary value: a number that JSON does not have,
//! which it writes as `null`, and an `Err` inside a wrapper.

use std::fmt;

use serde::ser::{self, Serialize, Serializer};

/// What was found, if it was not a failure of the value's own `Serialize`.
#[derive(Debug)]
pub(super) enum Finding {
    NotFinite(f64),
    Failure,
    Other,
}

/// The first finding, and the path to it.
pub(super) fn inspect(value: &impl Serialize) -> Option<(Finding, String)> {
    let root = Inspector {
        is_root: true,
        is_optional: false,
    };
    let error = serde_path_to_error::serialize(value, root).err()?;
    let path = error.path().to_string();
    Some((error.into_inner(), path))
}

#[derive(Clone, Copy)]
struct Inspector {
    is_root: bool,
    /// Inside an `Option`, `null` fits the schema and stands for "no number".
    is_optional: bool,
}

const MEMBER: Inspector = Inspector {
    is_root: false,
    is_optional: false,
};

type Inspected<T = ()> = Result<T, Finding>;

/// Methods for values that hold no other, and for the starts of those that do.
macro_rules! pass {
    ($result:expr => $output:ty: $($method:ident($($input:ty),*))*) => {$(
        fn $method(self, $(_: $input),*) -> Inspected<$output> {
            Ok($result)
        }
    )*};
}

type Name = &'static str;

impl Serializer for Inspector {
    type Ok = ();
    type Error = Finding;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    pass! { () => ():
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_none() serialize_unit()
        serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    pass! { MEMBER => Self:
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_f32(self, number: f32) -> Inspected {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Inspected {
        let is_writable = number.is_finite() || self.is_optional;
        is_writable.then_some(()).ok_or(Finding::NotFinite(number))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Inspected {
        value.serialize(Self {
            is_optional: true,
            ..self
        })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Inspected {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Inspected {
        if self.is_root && (name, variant) == ("Result", "Err") {
            return Err(Finding::Failure);
        }
        value.serialize(MEMBER)
    }
}

/// The traits through which the members of a value arrive.
macro_rules! members {
    ($($container:ident { $($method:ident($($key:ty)?))* })*) => {$(
        impl ser::$container for Inspector {
            type Ok = ();
            type Error = Finding;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Inspected {
                value.serialize(MEMBER)
            })*

            fn end(self) -> Inspected {
                Ok(())
            }
        }
    )*};
}

members! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}

impl ser::Error for Finding {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Other
    }
}

impl std::error::Error for Finding {}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
