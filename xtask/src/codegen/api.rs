//! The public API, read from rustdoc's pages, since its JSON needs a nightly compiler.

use std::fs;
use std::path::Path;

use anyhow::Result;
use xtask::{cargo, workspace};

/// The crates whose API is promised to last.
const LIBRARIES: [&str; 2] = ["grove_mcp", "grove_conformance"];
/// Send and Sync are promises, but these follow from how the compiler sees a type's fields.
const INCIDENTAL: [&str; 4] = [
    "Freeze for",
    "Unpin for",
    "UnwindSafe for",
    "StructuralPartialEq",
];

/// Documents every library on the way, and fails on any warning.
pub(super) fn listings() -> Result<Vec<(String, String)>> {
    let mut doc = cargo::command(env!("CARGO"));
    // With the examples, dependencies have the features that clippy has checked them with.
    doc.args([
        "doc",
        "--quiet",
        "--workspace",
        "--lib",
        "--examples",
        "--no-deps",
    ]);
    cargo::succeed(doc.env("RUSTDOCFLAGS", "--deny warnings"))?;
    let pages = workspace::target_folder()?.join("doc");
    let listing = |name: &&str| Ok((format!("docs/api/{name}.txt"), listing(&pages.join(name))?));
    LIBRARIES.iter().map(listing).collect()
}

fn listing(folder: &Path) -> Result<String> {
    let index = fs::read_to_string(folder.join("all.html"))?;
    let mut listing = String::new();
    for link in between(&index, "<li><a href=\"", "</a>").filter(|link| !link.starts_with('#')) {
        let (file, name) = link.split_once("\">").unwrap_or_default();
        let page = fs::read_to_string(folder.join(file))?;
        listing += &format!("// {name}\n{}\n", signatures(&page));
    }
    Ok(listing)
}

/// The declaration, the item's own methods, and the traits that it has.
fn signatures(page: &str) -> String {
    let before = |text, mark| str::split(text, mark).next().unwrap_or(text);
    let page = before(page, "id=\"blanket-implementations\"");
    let mut lines =
        Vec::from_iter(between(page, "<pre class=\"rust item-decl\">", "</pre>").map(text));
    for header in between(page, "class=\"code-header\">", "</h").map(text) {
        let header = Vec::from_iter(header.split_whitespace()).join(" ");
        let header = header.replace("( ", "(").replace(", )", ")");
        if header.starts_with("pub ") {
            lines.push(format!("    {header}"));
        } else if header.starts_with("impl") && !INCIDENTAL.iter().any(|it| header.contains(it)) {
            lines.push(header);
        }
    }
    lines.join("\n") + "\n"
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    (text.split(start).skip(1)).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

fn text(html: &str) -> String {
    // rustdoc sets these apart by style alone.
    let html = html
        .replace("<div class=\"where\">", " <div>")
        .replace("</div>", " ");
    let outside_tags = html
        .split('<')
        .map(|it| it.split_once('>').map_or(it, |(_, text)| text));
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#39;", "'"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    let decode = |text: String, (entity, character): &(&str, &str)| text.replace(entity, character);
    entities
        .iter()
        .fold(outside_tags.collect(), decode)
        .trim_end()
        .to_owned()
}
