//! Finds the files that import a file.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use grove_mcp::{Error, Result};
use regex::Regex;

use super::lines::Lines;
use super::{GENERATED, Tree, file_name, is_in_routes, is_source, is_test};

const IMPORT: &str = r#"\b(?:from|import|require|mock)\s*\(?\s*["'`]([^"'`?]+)"#;

/// What a change to one file reaches directly. Paths are from the root.
#[derive(Default)]
pub(crate) struct Dependents {
    pub(crate) target: String,
    pub(crate) importers: Vec<String>,
    pub(crate) tests: Vec<String>,
    pub(crate) routes: Vec<String>,
    pub(crate) unreadable: Vec<String>,
}

pub(crate) fn dependents(tree: &Tree, path: &str) -> Result<Dependents> {
    static SPECIFIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(IMPORT).expect("a valid pattern"));
    let target = tree.resolve(path)?;
    let target = target.path();
    if !target.is_file() {
        return Err(Error::new("not_a_file", format!("'{path}' is not a file")));
    }
    let mut lines = Lines::new(tree, IMPORT)?;
    let mut found = Dependents::default();
    for file in tree.files(None, GENERATED)? {
        let file = file?;
        if file == target || !is_source(&file) {
            continue;
        }
        let mut imports = false;
        lines.scan(&file, |_, line| {
            let mut specifiers = SPECIFIER.captures_iter(line);
            imports = specifiers.any(|found| refers_to(target, &file, &found[1]));
            !imports
        });
        let relative = tree.relative(&file);
        if is_test(&relative) {
            if imports || file.file_prefix() == target.file_prefix() {
                found.tests.push(relative.clone());
            }
        } else if imports && is_in_routes(&relative) {
            found.routes.push(relative.clone());
        }
        if imports {
            found.importers.push(relative);
        }
    }
    found.target = tree.relative(target);
    found.unreadable = [tree.unreadable(), lines.unreadable].concat();
    Ok(found)
}

/// A relative specifier is resolved. An alias or a package is known by its last segment alone,
/// since only the bundler knows where it leads.
fn refers_to(target: &Path, importer: &Path, specifier: &str) -> bool {
    let module = without_script_extension(target);
    let folder = module.parent().filter(|_| file_name(&module) == "index");
    if specifier.starts_with('.') {
        let named = without_script_extension(&normalized(&importer.with_file_name(specifier)));
        return named == module || Some(&*named) == folder;
    }
    let named = without_script_extension(Path::new(specifier));
    let name = file_name(&named).trim_start_matches('$');
    // `ui/src/lib/index.ts` is `$lib` within its package, and `@grove/ui` from outside.
    for folder in folder.into_iter().flat_map(Path::ancestors) {
        match file_name(folder) {
            folder if folder == name => return true,
            "src" | "lib" => {}
            _ => break,
        }
    }
    name == file_name(&module)
}

/// TypeScript imports `a.ts` as `a`, `a.js` or `a.ts`.
fn without_script_extension(path: &Path) -> PathBuf {
    if is_source(path) && path.extension() != Some(OsStr::new("svelte")) {
        path.with_extension("")
    } else {
        path.to_owned()
    }
}

fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}
