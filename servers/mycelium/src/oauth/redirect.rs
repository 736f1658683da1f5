//! Where a code may be sent.

use url::{Host, Url};

const MAX_URI_BYTES: usize = 2000;
/// A browser would run or show these itself, or send the code on in the clear.
const REFUSED_SCHEMES: [&str; 10] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "javascript",
    "vbscript",
    "ws",
    "wss",
];

/// Whether a client may register it: https, http on loopback, or an app's own scheme.
pub fn is_acceptable(uri: &str) -> bool {
    // The parser would drop spaces and control characters, and a header cannot hold them.
    let is_plain = uri.len() <= MAX_URI_BYTES && uri.bytes().all(|byte| byte.is_ascii_graphic());
    let url = Url::parse(uri).ok().filter(|_| is_plain);
    url.is_some_and(|url| {
        url.fragment().is_none()
            && url.username().is_empty()
            && url.password().is_none()
            && !REFUSED_SCHEMES.contains(&url.scheme())
            && (url.scheme() != "http" || is_loopback(&url))
    })
}

/// Exactly the same, except that a program on loopback takes whatever port is free.
pub fn matches(registered: &str, asked: &str) -> bool {
    let without_port = |uri| {
        let mut url = Url::parse(uri)
            .ok()
            .filter(|url| url.scheme() == "http" && is_loopback(url))?;
        url.set_port(None).ok().map(|()| url)
    };
    is_acceptable(asked)
        && (registered == asked
            || without_port(registered).is_some_and(|it| Some(it) == without_port(asked)))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_safe_destinations_can_be_registered() {
        for uri in [
            "https://a.example/cb?x=1",
            "http://[::1]/",
            "http://127.9.9.9:1/",
            "cursor://a/b",
            "com.a.b:/cb",
        ] {
            assert!(is_acceptable(uri), "{uri}");
        }
        for uri in [
            "http://a.example/",
            "http://localhost.a.example/",
            "http://localhost@a.example/",
            "https://u@a.example/",
            "https://a.example/#",
            "JavaScript:alert(1)",
            "java\nscript:alert(1)",
            "data:text/html,a",
            "file:///a",
            "/relative",
        ] {
            assert!(!is_acceptable(uri), "{uri}");
        }
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        for (registered, asked, expected) in [
            (
                "http://localhost/callback",
                "http://localhost:5173/callback",
                true,
            ),
            ("http://127.0.0.1:1/", "http://127.0.0.1:2/", true),
            (
                "http://localhost/callback",
                "http://127.0.0.1/callback",
                false,
            ),
            (
                "http://localhost/callback",
                "http://localhost:1/callback/a",
                false,
            ),
            (
                "http://localhost/callback",
                "http://localhost:1/callback?a",
                false,
            ),
            (
                "http://localhost/callback",
                "http://localhost:1@a.example/callback",
                false,
            ),
            ("https://a.example/cb", "https://a.example:8443/cb", false),
            ("https://a.example/cb", "https://a.example/cb/", false),
            ("https://a.example/cb", "https://a.example/cb", true),
        ] {
            assert_eq!(matches(registered, asked), expected, "{asked}");
        }
    }
}
