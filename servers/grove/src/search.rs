//! Searches the repository in process, with ripgrep's libraries.

mod impact;
mod lines;
mod tree;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use grove_mcp::prelude::*;
use ignore::types::{Types, TypesBuilder};

pub(crate) use self::impact::dependents;
use self::lines::Lines;
pub(crate) use self::tree::{Interest, Tree, in_background};

const GENERATED: &[&str] = &["node_modules", "dist"];
const GENERATED_OR_BUILT: &[&str] = &["node_modules", "dist", "build"];
const SOURCES: [&str; 9] = [
    "ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "svelte",
];
const MAX_CONTENT_BYTES: usize = 500;

/// The way to the repository's files. Making one reads nothing.
#[derive(Debug)]
pub(crate) struct Files(pub(crate) PathBuf);

impl Files {
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Tree) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        in_background(&self.0, work).await
    }
}

/// A matching line.
#[grove_type]
#[derive(Debug)]
pub(crate) struct Hit {
    /// The path from the repository's root.
    pub file: String,
    /// The line's number, from 1.
    pub line: u64,
    /// The line, trimmed. A long one is cut, and ends in `…`.
    pub content: String,
}

/// The first hits, in order of path and line.
pub(crate) struct Found {
    pub(crate) hits: Vec<Hit>,
    pub(crate) has_more: bool,
    pub(crate) unreadable: Vec<String>,
}

pub(crate) fn text(
    tree: &Tree,
    pattern: &str,
    file_type: Option<&str>,
    path: Option<&str>,
) -> Result<Found> {
    let types = types(file_type)?;
    let start = path.map(|path| tree.resolve(path)).transpose()?;
    let files = tree.files(start.as_ref(), GENERATED_OR_BUILT)?;
    let is_named = |file: &Path| start.as_ref().is_some_and(|start| start.path() == file);
    first_hits(tree, pattern, 50, files, |file| {
        !types.matched(file, false).is_ignore() && (is_named(file) || !is_lock_file(file))
    })
}

pub(crate) fn usages(tree: &Tree, name: &str) -> Result<Found> {
    let pattern = format!(r"\b{{start-half}}{}\b{{end-half}}", literal(name)?);
    let files = tree.files(None, GENERATED_OR_BUILT)?;
    first_hits(tree, &pattern, 30, files, is_source)
}

pub(crate) fn definitions(tree: &Tree, name: &str) -> Result<Found> {
    let keyword = r"(?:class|interface|type|enum|function|const|let|var)\s+|function\s*\*\s*";
    let pattern = format!(r"\b(?:{keyword}){}(?:[^\w$]|$)", literal(name)?);
    first_hits(tree, &pattern, 20, tree.files(None, GENERATED)?, |file| {
        is_source(file) && !is_test(file_name(file))
    })
}

/// SvelteKit's route files whose path contains `part`, in any letter case.
pub(crate) fn routes(tree: &Tree, part: &str) -> Result<Vec<String>> {
    let part = part.trim().to_lowercase();
    let mut routes = Vec::new();
    for file in tree.files(None, GENERATED)? {
        let file = file?;
        let path = tree.relative(&file);
        // `+page@(app).svelte` is a page that picks its layout.
        let role = file_name(&file).split(['.', '@']).next();
        if matches!(role, Some("+page" | "+layout" | "+server"))
            && is_in_routes(&path)
            && !is_test(file_name(&file))
            && path.to_lowercase().contains(&part)
        {
            routes.push(path);
        }
    }
    routes.sort();
    Ok(routes)
}

fn first_hits(
    tree: &Tree,
    pattern: &str,
    limit: usize,
    files: impl Iterator<Item = Result<PathBuf>>,
    is_wanted: impl Fn(&Path) -> bool,
) -> Result<Found> {
    let mut lines = Lines::new(tree, pattern)?;
    let mut hits = Vec::new();
    for file in files {
        let file = file?;
        if is_wanted(&file) {
            lines.scan(&file, |line, content| {
                hits.push(Hit {
                    file: tree.relative(&file),
                    line,
                    content: shortened(content.trim()),
                });
                hits.len() <= limit
            });
        }
        if hits.len() > limit {
            break;
        }
    }
    let has_more = hits.len() > limit;
    hits.truncate(limit);
    Ok(Found {
        hits,
        has_more,
        unreadable: [tree.unreadable(), lines.unreadable].concat(),
    })
}

fn shortened(line: &str) -> String {
    if line.len() <= MAX_CONTENT_BYTES {
        return line.to_owned();
    }
    format!("{}…", &line[..line.floor_char_boundary(MAX_CONTENT_BYTES)])
}

fn types(name: Option<&str>) -> Result<Types> {
    let mut types = TypesBuilder::new();
    if let Some(name) = name {
        types.add_defaults().select(&name.trim().to_lowercase());
    }
    types.build().map_err(|e| {
        Error::new("unknown_file_type", e.to_string())
            .with_hint("Use one of ripgrep's types, such as ts, js, svelte, css, py, rust or md.")
    })
}

fn literal(name: &str) -> Result<String> {
    match name.trim() {
        "" => Err(Error::new("invalid_name", "`name` is empty")),
        name => Ok(regex::escape(name)),
    }
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn is_source(path: &Path) -> bool {
    let extension = path.extension().and_then(OsStr::to_str);
    extension.is_some_and(|extension| SOURCES.contains(&extension))
}

fn is_lock_file(path: &Path) -> bool {
    let endings = [".lock", "-lock.json", "-lock.yaml"];
    endings.iter().any(|end| file_name(path).ends_with(end))
}

fn is_test(path: &str) -> bool {
    let marks = [".test.", ".spec.", "__tests__/"];
    marks.iter().any(|mark| path.contains(mark))
}

fn is_in_routes(path: &str) -> bool {
    path.split('/').any(|folder| folder == "routes")
}
