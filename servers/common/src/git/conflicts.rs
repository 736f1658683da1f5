//! Conflicts that a commit would record as resolved when they are not.
//!
//! git takes staging a file as the user's word that it is resolved. Staging a folder is no such word.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use grove_mcp::{Error, Result};

use super::index::{Entries, INDEX_VARIABLE, ScratchIndex};
use super::{Repo, RepoPath, checked, line, stdout};
use crate::code;

/// `=======` is left out, since it also underlines headings. An attribute can lengthen markers.
const MARKER: &str = r"^(<{7,}|>{7,}|\|{7,})([[:space:]]|$)";
/// Keeps a command line within the system's limit.
const PATHS_PER_RUN: usize = 200;
const MAX_NAMED: usize = 50;

type Paths = BTreeSet<Vec<u8>>;

/// What git remembers of a merge, rebase, cherry-pick, revert, or of a stash or patch applied.
pub(super) struct Conflicts {
    /// The sides of each file that is in conflict.
    open: Entries,
    /// The same of each that was, and has been staged since.
    staged: Entries,
    merge_head: Option<String>,
}

impl Conflicts {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.staged.is_empty() && self.merge_head.is_none()
    }
}

impl Repo<'_> {
    pub(super) async fn conflicts(&self, index: &ScratchIndex) -> Result<Conflicts> {
        Ok(Conflicts {
            open: self.entries(index, "--unmerged").await?,
            staged: self.entries(index, "--resolve-undo").await?,
            merge_head: self.resolve("MERGE_HEAD").await?,
        })
    }

    /// Judges `index`, in which `named` have been staged since `conflicts` were read.
    pub(super) async fn refuse_unresolved(
        &self,
        conflicts: &Conflicts,
        index: &ScratchIndex,
        head: &str,
        named: &[RepoPath],
    ) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        let mut unresolved = self.marked(conflicts, index, head).await?;
        unresolved.extend(self.entries(index, "--unmerged").await?.into_keys());
        unresolved.extend(self.untouched(conflicts, index, named).await?);
        if unresolved.is_empty() {
            return Ok(());
        }
        let names = unresolved.iter().take(MAX_NAMED);
        let names = Vec::from_iter(names.map(|it| String::from_utf8_lossy(it).into_owned()));
        let more = match unresolved.len() - names.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let message = format!("Conflicts are unresolved in {}{more}", names.join(", "));
        Err(Error::new(code::UNRESOLVED_CONFLICTS, message)
            .with_hint(
                "Nothing was committed. Remove the conflict markers, and stage the files again. \
                 To keep a file that has none as it is, stage it by its name.",
            )
            .with_detail("files", names))
    }

    /// The files with more markers than any side had. Some have their own, as tests of merges do.
    async fn marked(
        &self,
        conflicts: &Conflicts,
        index: &ScratchIndex,
        head: &str,
    ) -> Result<Paths> {
        let sides = |path: &[u8]| conflicts.open.get(path).or(conflicts.staged.get(path));
        let mut suspects = self.changed_since(index, head).await?;
        // A merge outlasts the index's record of it, which does not follow a renamed file either.
        suspects.retain(|path| conflicts.merge_head.is_some() || sides(path).is_some());

        let mut counts = self.markers(index, None, suspects.iter()).await?;
        for commit in [head].into_iter().chain(conflicts.merge_head.as_deref()) {
            let known = self.markers(index, Some(commit), counts.keys()).await?;
            counts.retain(|path, count| known.get(path).is_none_or(|known| *count > *known));
        }
        let mut marked = Paths::new();
        for (path, count) in counts {
            let mut most = 0;
            for side in sides(&path).into_iter().flatten().filter(|it| it.is_file()) {
                let known = self.count_markers(index, &[side.id.clone().into()]).await?;
                most = known.into_values().fold(most, usize::max);
            }
            if count > most && !self.is_concluded(conflicts, &path, head).await? {
                marked.insert(path);
            }
        }
        Ok(marked)
    }

    /// The index keeps its record of a conflict after the commit. Our side is then an old version.
    async fn is_concluded(&self, conflicts: &Conflicts, path: &[u8], head: &str) -> Result<bool> {
        let mut sides = conflicts.staged.get(path).into_iter().flatten();
        let is_open = conflicts.merge_head.is_some() || conflicts.open.contains_key(path);
        let Some(ours) = sides.find(|side| side.is_ours() && !is_open) else {
            return Ok(false);
        };
        let last_change = self
            .read(&["log", "--max-count=1", "--format=", "--no-show-signature"])
            .args(["--first-parent", "--raw", "--no-abbrev", "--no-color"])
            .args([&format!("--find-object={}", ours.id), head, "--"])
            .args([RepoPath::listed(path).pathspec()]);
        // The line has two modes, and then the ids from before and after the change.
        let change = line(&stdout(last_change).await?);
        Ok(change.split(' ').nth(2) == Some(&ours.id))
    }

    /// The files that are still as the merge left them. It cannot mark a binary or a deleted one.
    async fn untouched(
        &self,
        conflicts: &Conflicts,
        index: &ScratchIndex,
        named: &[RepoPath],
    ) -> Result<Paths> {
        let mut paths = Paths::from_iter(conflicts.open.keys().cloned());
        for path in named {
            paths.remove(path.0.as_os_str().as_encoded_bytes());
        }
        let merged = "AUTO_MERGE^{tree}";
        let verify = self.read(&["rev-parse", "--verify", "--quiet", merged]);
        if paths.is_empty() || !verify.run().await?.status.success() {
            return Ok(Paths::new());
        }
        let edited = self.changed_since(index, merged).await?;
        let present = self.entries(index, "--stage").await?;
        paths.retain(|path| present.contains_key(path) && !edited.contains(path));
        Ok(paths)
    }

    async fn changed_since(&self, index: &ScratchIndex, tree: &str) -> Result<Paths> {
        let names = stdout(self.staged_diff(index, tree, &["--name-only", "-z"])).await?;
        let names = names.split(|&byte| byte == 0).filter(|it| !it.is_empty());
        Ok(names.map(<[u8]>::to_vec).collect())
    }

    /// How many lines of markers each of `paths` has in `commit`, or else in the index, if any.
    async fn markers(
        &self,
        index: &ScratchIndex,
        commit: Option<&str>,
        paths: impl Iterator<Item = &Vec<u8>>,
    ) -> Result<BTreeMap<Vec<u8>, usize>> {
        let pathspecs = Vec::from_iter(paths.map(|it| RepoPath::listed(it).pathspec()));
        let prefix = commit.map(|id| format!("{id}:")).unwrap_or_default();
        let mut counts = BTreeMap::new();
        for batch in pathspecs.chunks(PATHS_PER_RUN) {
            let args = [&[commit.unwrap_or("--cached").into(), "--".into()], batch].concat();
            for (name, count) in self.count_markers(index, &args).await? {
                let path = name.strip_prefix(prefix.as_bytes()).unwrap_or(&name);
                counts.insert(path.to_vec(), count);
            }
        }
        Ok(counts)
    }

    async fn count_markers(
        &self,
        index: &ScratchIndex,
        places: &[OsString],
    ) -> Result<BTreeMap<Vec<u8>, usize>> {
        let grep = self
            .read(&["grep", "--count", "-z", "--text", "--no-color"])
            .args(["--no-recurse-submodules", "--extended-regexp", "-e", MARKER])
            .args(places);
        let output = grep.env(INDEX_VARIABLE, index.path()).run().await?;
        if output.status.code() == Some(1) {
            return Ok(BTreeMap::new());
        }
        // A record is a name, which may hold a line break, then NUL, a count and a line break.
        let output = checked(output)?;
        let mut rest = output.as_slice();
        let mut until = |end: u8| {
            let (field, after) = rest.split_at(rest.iter().position(|&byte| byte == end)?);
            rest = &after[1..];
            Some(field)
        };
        let record = || {
            let name = until(0)?.to_vec();
            Some((name, str::from_utf8(until(b'\n')?).ok()?.parse().ok()?))
        };
        Ok(std::iter::from_fn(record).collect())
    }
}
