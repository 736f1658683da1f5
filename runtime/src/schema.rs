//! JSON Schema: writing it so that every client accepts it, and holding arguments to it.

pub(crate) mod coerce;
pub(crate) mod flattened;
pub(crate) mod portable;
pub(crate) mod validate;
