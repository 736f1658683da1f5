//! How much room text takes in a result, where it is escaped for JSON.

use serde::Serialize;

/// What a value takes as JSON, with the comma after it.
pub fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(0, |json| json.len() + 1)
}

/// The longest start of `text` that takes at most `room` bytes inside a JSON string.
pub fn fitting_prefix(text: &str, room: usize) -> &str {
    &text[..text.floor_char_boundary(count_fitting(text.bytes(), room))]
}

/// The longest such end.
pub fn fitting_suffix(text: &str, room: usize) -> &str {
    &text[text.ceil_char_boundary(text.len() - count_fitting(text.bytes().rev(), room))..]
}

fn count_fitting(bytes: impl Iterator<Item = u8>, room: usize) -> usize {
    let mut used = 0;
    let fitting = bytes.take_while(|byte| {
        used += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            ..0x20 => 6,
            _ => 1,
        };
        used <= room
    });
    fitting.count()
}
