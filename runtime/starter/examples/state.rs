//! A tool that borrows the server's state, bounds an argument, and fails with advice.
//! Try `cargo run --example state -- call define '{"word": "oak"}'`.

use std::collections::BTreeMap;

use grove_mcp::prelude::*;

struct Glossary(BTreeMap<&'static str, &'static str>);

/// Say what a word means.
#[grove_tool(tier = "read")]
async fn define(
    glossary: &Glossary,
    /// The word, in lower case.
    #[arg(max = 40)]
    word: String,
) -> Result<&'static str> {
    glossary.0.get(&*word).copied().ok_or_else(|| {
        let known = Vec::from_iter(glossary.0.keys().copied()).join(", ");
        Error::new("not_found", format!("'{word}' is not in the glossary"))
            .with_hint(format!("Try one of: {known}."))
    })
}

fn main() -> std::process::ExitCode {
    let words = [("acorn", "The seed of an oak"), ("oak", "A tree")];
    let server = Server::builder("glossary", "1.0.0").state(Glossary(words.into()));
    server.tool::<define>().run()
}
