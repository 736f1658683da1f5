//! Decoding a body in the encoding that it declares.

use encoding_rs::{Encoding, UTF_8};

/// HTML requires a declaration to come within this many bytes.
const HEAD_BYTES: usize = 1024;

/// Goes by the byte-order mark, the header, the markup's own declaration, and else UTF-8.
pub(super) fn decode(body: &[u8], content_type: &str) -> String {
    let encoding = labelled(&content_type.to_ascii_lowercase(), "charset")
        .or_else(|| declared(body).filter(|_| is_markup(content_type)))
        .unwrap_or(UTF_8);
    encoding.decode(body).0.into_owned()
}

fn is_markup(content_type: &str) -> bool {
    let content_type = content_type.to_ascii_lowercase();
    content_type.is_empty() || content_type.contains("html") || content_type.contains("xml")
}

fn declared(body: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&body[..body.len().min(HEAD_BYTES)]).to_ascii_lowercase();
    head.split(['<', '>'])
        .find_map(|tag| match tag.split_whitespace().next()? {
            "meta" => labelled(tag, "charset"),
            "?xml" => labelled(tag, "encoding"),
            _ => None,
        })
        // A declaration that could be read as ASCII is wrong if it says UTF-16.
        .map(Encoding::output_encoding)
}

/// The encoding that `key=label` names, with or without quotes.
fn labelled(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let mut words = value.split(['"', '\'', ';', ',', '/', ' ']);
    Encoding::for_label(words.find(|word| !word.is_empty())?.as_bytes())
}
