//! Expands a workspace's globs into folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use grove_mcp::{Error, Result};
use ignore::WalkBuilder;

use crate::search::Interest;

/// The folders below `root` that a glob names and no `!` glob does.
pub(super) fn folders(
    root: &Path,
    globs: &[String],
    interest: &Interest,
) -> Result<BTreeSet<PathBuf>> {
    let exclusions = globs.iter().filter_map(|glob| glob.strip_prefix('!'));
    let exclusions: Vec<_> = exclusions.map(Pattern::new).collect::<Result<_>>()?;
    let mut folders = BTreeSet::new();
    for glob in globs.iter().filter(|glob| !glob.starts_with('!')) {
        let pattern = Pattern::new(glob)?;
        for folder in pattern.candidates(root) {
            interest.check()?;
            if let Ok(relative) = folder.strip_prefix(root)
                && folder != root
                && pattern.matches(relative)
                && !exclusions.iter().any(|glob| glob.matches(relative))
            {
                folders.insert(folder);
            }
        }
    }
    Ok(folders)
}

struct Pattern {
    /// The segments before the first wildcard.
    base: PathBuf,
    /// How far below `base` a match can lie.
    depth: Option<usize>,
    manifests: GlobMatcher,
}

impl Pattern {
    fn new(glob: &str) -> Result<Self> {
        let segments = Vec::from_iter(glob.split('/').filter(|s| !matches!(*s, "" | ".")));
        let is_literal = |segment: &&&str| !segment.contains(['*', '?', '[', '{']);
        let literals = segments.iter().take_while(is_literal).count();
        // Package managers match the manifest's path, so `a/**` includes `a` itself.
        let manifests = [&segments[..], &["package.json"]].concat().join("/");
        let manifests = GlobBuilder::new(&manifests).literal_separator(true).build();
        let manifests = manifests.map_err(|e| {
            let message = format!("The workspace's glob '{glob}' is invalid: {}", e.kind());
            Error::new("invalid_glob", message)
        })?;
        Ok(Self {
            base: segments[..literals].iter().collect(),
            depth: (!glob.contains("**")).then_some(segments.len() - literals),
            manifests: manifests.compile_matcher(),
        })
    }

    fn matches(&self, folder: &Path) -> bool {
        self.manifests.is_match(folder.join("package.json"))
    }

    fn candidates(&self, root: &Path) -> impl Iterator<Item = PathBuf> {
        let base = root.join(&self.base);
        // A base that is not its own real path goes through `..` or a symbolic link.
        let is_inside = base.canonicalize().is_ok_and(|real| real == base);
        let walk = is_inside.then(|| {
            WalkBuilder::new(base)
                .standard_filters(false)
                .hidden(true)
                .max_depth(self.depth)
                .filter_entry(|entry| {
                    entry.file_type().is_some_and(|kind| kind.is_dir())
                        && entry.file_name() != "node_modules"
                })
                .build()
        });
        let entries = walk.into_iter().flatten().flatten();
        entries.map(ignore::DirEntry::into_path)
    }
}
