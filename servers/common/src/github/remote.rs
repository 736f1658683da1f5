//! The repository behind a git remote's URL.

use grove_mcp::{Error, Result};

const PUBLIC_SITE: &str = "github.com";

#[derive(Debug)]
pub(super) struct Slug {
    pub(super) owner: String,
    pub(super) name: String,
}

impl Slug {
    /// Any host is accepted unless `site` is github.com, since a private API may have its own.
    pub(super) fn parse(url: &str, site: &str) -> Result<Self> {
        let slug = host_and_path(url.trim())
            .filter(|(host, _)| site != PUBLIC_SITE || is_public_site(host))
            .and_then(|(_, path)| Self::from_path(path));
        // The URL is not quoted, since it can hold a password.
        slug.ok_or_else(|| {
            Error::new("not_on_github", "The remote is not a GitHub repository").with_hint(
                "Its URL has to be like git@github.com:OWNER/NAME. \
                 For GitHub Enterprise, set GITHUB_API_URL.",
            )
        })
    }

    fn from_path(path: &str) -> Option<Self> {
        let (owner, name) = path.trim_matches('/').split_once('/')?;
        let name = name.strip_suffix(".git").unwrap_or(name);
        (!name.is_empty() && !name.contains('/')).then(|| Self {
            owner: owner.to_owned(),
            name: name.to_owned(),
        })
    }
}

/// Reads both `scheme://user@host:port/path` and `user@host:path`.
fn host_and_path(url: &str) -> Option<(&str, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    (!host.is_empty() && !host.contains('/')).then_some((host, path))
}

/// People with two accounts name SSH hosts such as `github.com-work` or `github-work`.
fn is_public_site(host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    let alias = host.strip_prefix(PUBLIC_SITE);
    let alias = alias.or_else(|| host.strip_prefix("github"));
    host.ends_with(".github.com") || alias.is_some_and(|suffix| !suffix.contains('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_names_the_repository() {
        for url in [
            "https://github.com/oak/tree.js",
            "https://user:secret@GitHub.com/oak/tree.js.git/",
            "git@github.com:oak/tree.js.git",
            "git@github.com-work:/oak/tree.js",
            "github-work:oak/tree.js",
            "ssh://git@ssh.github.com:443/oak/tree.js.git",
        ] {
            let slug = Slug::parse(url, PUBLIC_SITE).unwrap();
            assert_eq!((&*slug.owner, &*slug.name), ("oak", "tree.js"), "{url}");
        }
    }

    #[test]
    fn another_host_needs_another_api() {
        for url in ["git@example.com:oak/tree", "https://github.com.example/a/b"] {
            assert!(Slug::parse(url, PUBLIC_SITE).is_err(), "{url}");
            assert!(Slug::parse(url, "example.com").is_ok(), "{url}");
        }
    }

    #[test]
    fn paths_and_partial_urls_are_refused() {
        for url in ["", "oak/tree", "file:///oak/tree", "a:oak", "a:oak/tree/x"] {
            assert!(Slug::parse(url, "example.com").is_err(), "{url}");
        }
    }
}
