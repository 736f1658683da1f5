//! The scopes. mycelium grants and enforces them itself, whatever Heartwood calls its own.

/// Each, and what the consent page says of it.
pub(super) const ALL: [(&str, &str); 11] = [
    (
        "profile",
        "See who you are, and keep your preferences and history",
    ),
    (
        "tenants:read",
        "Read your blogs' posts, drafts and analytics",
    ),
    (
        "tenants:write",
        "Write, publish and delete posts on your blogs",
    ),
    ("bloom:read", "See your Bloom sessions and their logs"),
    (
        "bloom:write",
        "Start and stop Bloom sessions, which cost money",
    ),
    ("amber:read", "List and download your files in Amber"),
    ("amber:write", "Upload, share and delete files in Amber"),
    ("meadow:read", "Read your Meadow feed and followers"),
    ("meadow:write", "Post to Meadow as you"),
    ("scout:read", "See your price alerts in Scout"),
    (
        "scout:write",
        "Track prices, and spend your credits on searches",
    ),
];

/// The known scopes that every list has, in the usual order. Each list is separated by spaces.
pub(super) fn common(lists: &[&str]) -> String {
    let scopes = ALL.iter().map(|(scope, _)| *scope);
    let shared = scopes.filter(|scope| lists.iter().all(|list| has(list, scope)));
    Vec::from_iter(shared).join(" ")
}

/// Clients add scopes that mean nothing here, such as `offline_access`. A list with no other
/// asks for no narrowing.
pub(super) fn narrow(limit: &str, asked: Option<&str>) -> String {
    match asked.filter(|asked| !common(&[asked]).is_empty()) {
        Some(asked) => common(&[limit, asked]),
        None => limit.to_owned(),
    }
}

pub(super) fn has(list: &str, scope: &str) -> bool {
    list.split(' ').any(|each| each == scope)
}
