//! The tools. They are in a library so that tests can call them.

mod store;

use std::path::PathBuf;

use grove_mcp::prelude::*;

use crate::store::{Name, Store};

/// A server of the notes in `folder`.
pub fn server(folder: PathBuf) -> ServerBuilder {
    Server::builder("notes", env!("CARGO_PKG_VERSION"))
        .state(Store::new(folder))
        .tool::<read_note>()
        .tool::<save_note>()
}

/// A note.
#[grove_type]
#[derive(Debug)]
pub struct Note {
    /// What it says.
    pub text: String,
    /// How many words that is.
    pub words: usize,
}

/// Read a note.
#[grove_tool(tier = "read")]
pub async fn read_note(
    store: &Store,
    /// The name that it was saved under.
    name: String,
) -> Result<Note> {
    let text = store.read(&Name::check(&name)?)?;
    let words = text.split_whitespace().count();
    Ok(Note { text, words })
}

/// Save a note, in place of any other of that name.
#[grove_tool(tier = "write", destructive, idempotent)]
pub async fn save_note(
    store: &Store,
    permit: &WritePermit,
    /// Letters, digits and hyphens.
    #[arg(max = 40)]
    name: String,
    /// What to remember.
    #[arg(max = 2000)]
    text: String,
) -> Result<()> {
    store.write(permit, &Name::check(&name)?, &text)
}
