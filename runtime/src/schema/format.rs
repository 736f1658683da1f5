//! The formats of text, in words that a model can act on.

/// What a text in this format is, and an example. The names are those that schemars writes.
pub(super) fn describe(format: &str) -> Option<(&'static str, &'static str)> {
    Some(match format {
        "date-time" => (
            "a date and time with a zone (RFC 3339)",
            "2027-01-31T10:00:00Z",
        ),
        "partial-date-time" => ("a date and time without a zone", "2027-01-31T10:00:00"),
        "zoned-date-time" => (
            "a date and time with a named zone (RFC 9557)",
            "2027-01-31T10:00:00+00:00[UTC]",
        ),
        "date" => ("a date (YYYY-MM-DD)", "2027-01-31"),
        "time" => ("a time of day with a zone", "10:00:00Z"),
        "partial-time" => ("a time of day (HH:MM:SS)", "10:00:00"),
        "duration" => ("a duration (ISO 8601)", "PT1H30M"),
        "uuid" => ("a UUID", "3f2b8c1e-5d4a-4e7b-9a60-1c2d3e4f5a6b"),
        "uri" => ("an absolute URL", "https://example.com/page"),
        "email" => ("an email address", "name@example.com"),
        "hostname" => ("the name of a host", "example.com"),
        "ip" => ("an IP address", "192.0.2.1"),
        "ipv4" => ("an IPv4 address", "192.0.2.1"),
        "ipv6" => ("an IPv6 address", "2001:db8::1"),
        _ => return None,
    })
}
