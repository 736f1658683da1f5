//! One target for each parser and guard that we wrote. Each has an oracle of its own.

pub(crate) mod git_output;
pub(crate) mod jira_document;
pub(crate) mod redirect;
pub(crate) mod sql;
pub(crate) mod transcript_reader;
pub(crate) mod weft_command;
pub(crate) mod weft_path;
pub(crate) mod weft_url;
pub(crate) mod wire;
