//! The server's own flags.

use crate::{cloudflare, database};

/// The server's own flags, beside those that every server inherits.
#[derive(Debug, Default, clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    pub(crate) database: database::Flags,
    #[command(flatten)]
    pub(crate) cloudflare: cloudflare::Flags,
    #[command(flatten)]
    pub(crate) workspace: crate::workspace::Flags,
}
