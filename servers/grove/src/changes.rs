//! What can be told about changed files, which are named from the repository's root.

#![expect(clippy::disallowed_methods, reason = "the back end for changed files")]

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Larger files are generated, and are not searched for markers.
const MAX_SOURCE_BYTES: u64 = 8 << 20;
const SOURCE_EXTENSIONS: [&str; 11] = [
    "css", "html", "js", "jsx", "md", "mdx", "py", "scss", "svelte", "ts", "tsx",
];

/// The packages that `files` belong to, by the usual names of a monorepo's folders.
pub(crate) fn affected_packages(files: &BTreeSet<String>) -> Vec<String> {
    let packages = files.iter().filter_map(|file| package_of(file));
    BTreeSet::from_iter(packages).into_iter().collect()
}

fn package_of(file: &str) -> Option<String> {
    match *file.splitn(3, '/').collect::<Vec<_>>() {
        [_] => Some("root".to_owned()),
        ["packages", name, _] => Some(name.to_owned()),
        [
            group @ ("apps" | "libs" | "services" | "tools" | "workers"),
            name,
            _,
        ] => Some(format!("{group}/{name}")),
        _ => None,
    }
}

/// Counts the markers of unfinished work in the source files among `files`.
pub(crate) async fn count_todos(root: &Path, files: &BTreeSet<String>) -> usize {
    static MARKER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\b(TODO|FIXME|HACK)\b").expect("a valid pattern"));
    let mut count = 0;
    for file in files {
        if has_extension(file, &SOURCE_EXTENSIONS)
            && let Some(0..=MAX_SOURCE_BYTES) = plain_file_size(root, file).await
            && let Ok(content) = tokio::fs::read(root.join(file)).await
        {
            count += MARKER.find_iter(&content).count();
        }
    }
    count
}

pub(crate) fn has_extension(file: &str, extensions: &[&str]) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    extensions
        .iter()
        .any(|each| extension.eq_ignore_ascii_case(each))
}

/// The size of `file`, unless it is gone, is no regular file, or is reached through a symbolic
/// link, which could lead out of the repository.
pub(crate) async fn plain_file_size(root: &Path, file: &str) -> Option<u64> {
    let path = root.join(file);
    let real = tokio::fs::canonicalize(&path).await.ok()?;
    let metadata = tokio::fs::metadata(&real).await.ok()?;
    (real == path && metadata.is_file()).then_some(metadata.len())
}
