//! The tools, one module for each area.

#![forbid(clippy::disallowed_methods)]

pub(crate) mod db;
pub(crate) mod dev;
pub(crate) mod git;
pub(crate) mod github;
pub(crate) mod infra;
pub(crate) mod search;
pub(crate) mod workflow;

/// An optional text parameter, for which `""` means "not given".
fn given(text: &str) -> Option<&str> {
    (!text.trim().is_empty()).then_some(text)
}

/// The items of a comma-separated parameter.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter_map(given)
}
