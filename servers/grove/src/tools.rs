//! The tools, one module for each area.

#![forbid(clippy::disallowed_methods)]

pub mod db;
pub mod dev;
pub mod git;
pub mod github;
pub mod infra;
pub mod search;
pub mod workflow;

/// An optional text parameter, for which `""` means "not given".
fn given(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}

/// The items of a comma-separated parameter.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter_map(given)
}
