//! The web.

use grove_mcp::prelude::*;

use crate::Setup;

pub(crate) fn add_to(builder: ServerBuilder, _: &Setup) -> Result<ServerBuilder> {
    Ok(builder)
}
