//! The infrastructure tools.

use grove_mcp::prelude::*;

use crate::Setup;
use crate::cloudflare::Cloudflare;

pub(crate) fn add_to(builder: ServerBuilder, setup: &Setup) -> Result<ServerBuilder> {
    let cloudflare = Cloudflare::new(setup, builder.secrets())?;
    Ok(builder.state(cloudflare))
}
