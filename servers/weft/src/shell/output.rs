//! A command's output as text that fits in a result.

use grove_mcp_common::process::Excerpt;

/// The most that a stream takes up as JSON. Two of them stay below the 64 KiB of a result.
pub(super) const STREAM_BYTES: usize = 24 << 10;

/// The text of a stream, and whether its middle had to be left out.
pub(super) fn fit(stream: &Excerpt) -> (String, bool) {
    let text = String::from_utf8_lossy(&stream.bytes);
    if fitting(text.chars(), STREAM_BYTES) == text.len() {
        return (text.into_owned(), false);
    }
    let head = &text[..fitting(text.chars(), STREAM_BYTES / 2)];
    let tail = &text[text.len() - fitting(text.chars().rev(), STREAM_BYTES / 2)..];
    let total = stream.total;
    (format!("{head}\n[cut: {total} bytes in all]\n{tail}"), true)
}

/// The length of the longest run of `chars` that is within `budget` once escaped for JSON.
fn fitting(chars: impl Iterator<Item = char>, budget: usize) -> usize {
    let mut spent = 0;
    let within = chars.take_while(|c| {
        spent += match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => c.len_utf8(),
        };
        spent <= budget
    });
    within.map(char::len_utf8).sum()
}
