//! The built-in tools, one module for each area.

#![forbid(clippy::disallowed_methods)]

pub mod files;
pub mod memory;
pub mod shell;
pub mod web;
