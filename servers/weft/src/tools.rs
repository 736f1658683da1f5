//! The built-in tools, one module for each area.

#![forbid(clippy::disallowed_methods)]

pub(crate) mod files;
pub(crate) mod memory;
pub mod shell;
pub(crate) mod web;
