//! Where a path leads, even if nothing is there yet.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
pub(crate) const MAX_LINKS: usize = 40;

/// Follows each link in `path`, from a folder whose own path has none. `None` if they loop.
pub(crate) fn resolve(from: &Path, path: &Path) -> Option<PathBuf> {
    follow(from.to_owned(), path, &mut { MAX_LINKS })
}

fn follow(mut place: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(place.pop()),
            _ => {
                place.push(component);
                if let Ok(target) = fs::read_link(&place) {
                    *links = links.checked_sub(1)?;
                    place.pop();
                    place = follow(place, &target, links)?;
                }
            }
        }
    }
    Some(place)
}
