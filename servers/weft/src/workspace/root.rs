//! The handle on the workspace, and what a path means from there.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use grove_mcp::{Result, ResultExt};

use super::{Protection, unix};
use crate::real_path::MAX_LINKS;

pub(super) struct Root {
    pub(super) dir: Dir,
    real_path: PathBuf,
}

impl Root {
    #[allow(clippy::disallowed_methods, reason = "this is the back end")]
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let opened = folder.canonicalize().and_then(|real_path| {
            let dir = Dir::open_ambient_dir(&real_path, ambient_authority())?;
            Ok(Self { dir, real_path })
        });
        let message = format!("The workspace {} cannot be opened", folder.display());
        opened.or_fail("workspace_unusable", message)
    }

    /// Rewrites a path as one from the root that has no links, or `None` if it leads outside.
    /// Its end need not exist.
    ///
    /// This is not what confines a call: the handle does, even if a link appears afterwards. But
    /// the handle refuses all absolute paths and links, and a write has to know a link's target
    /// so as not to replace the link.
    pub(super) fn resolve(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let mut path = path.to_owned();
        'links: for _ in 0..=MAX_LINKS {
            let Some(relative) = self.relative(&path) else {
                return Ok(None);
            };
            let mut resolved = PathBuf::new();
            let mut rest = relative.components();
            while let Some(component) = rest.next() {
                let detour = match component {
                    Component::Normal(name) => {
                        let target = self.dir.read_link_contents(resolved.join(name));
                        let detour = target.ok().map(|target| resolved.join(target));
                        resolved.push(name);
                        detour
                    }
                    Component::ParentDir if resolved.pop() => None,
                    Component::ParentDir => self.real_path.parent().map(Path::to_owned),
                    _ => None,
                };
                if let Some(detour) = detour {
                    path = detour.join(rest);
                    continue 'links;
                }
            }
            return Ok(Some(Path::new(".").join(resolved).components().collect()));
        }
        Err(unix::too_many_links())
    }

    /// Refuses a change to a protected file. `path` is what `given` [resolves](Self::resolve) to.
    pub(super) fn check(&self, protection: &Protection, path: &Path, given: &Path) -> Result<()> {
        let file = PathBuf::from_iter(self.real_path.join(path).components());
        protection.check(&self.real_path, &file, given)
    }

    /// An absolute path may reach the workspace by any of its names.
    fn relative(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() {
            return Some(path.to_owned());
        }
        let mut real = PathBuf::new();
        let mut rest = path.components();
        loop {
            real = real.join(rest.next()?).canonicalize().ok()?;
            if let Ok(inside) = real.strip_prefix(&self.real_path) {
                return Some(inside.join(rest));
            }
        }
    }
}
