//! The tools, by service. Fields that a service adds to its records are passed on as they are, to a
//! client that may read that service.

#![forbid(clippy::disallowed_methods)]

mod amber;
mod bloom;
mod context;
mod lattice;
mod meadow;
mod rings;
mod scout;
mod suggestions;

use grove_mcp::{Caller, JsonObject, ServerBuilder, grove_type};

use crate::services::Services;
use crate::store::Store;
use crate::user::User;

pub(crate) fn add_to(builder: ServerBuilder, services: Services, store: Store) -> ServerBuilder {
    let builder = builder.state(services).state(store).caller_data::<User>();
    let areas = [
        lattice::add_to,
        bloom::add_to,
        amber::add_to,
        rings::add_to,
        meadow::add_to,
        scout::add_to,
        context::add_to,
    ];
    areas
        .iter()
        .fold(builder, |builder, add_to| add_to(builder))
}

/// Something is gone.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Deleted {
    /// Its slug or its path.
    pub deleted: String,
}

/// A service answers a write with the whole record. A client without the scope to read it gets only
/// the fields that are named.
fn keep_within(caller: &Caller, read_scope: &str, record: &mut JsonObject, named: &[&str]) {
    if !caller.has_scope(read_scope) {
        record.retain(|name, _| named.contains(&name.as_str()));
    }
}

/// An object without its nulls, for a service that tells absent from null.
fn compact(mut object: grove_mcp::Value) -> grove_mcp::Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
