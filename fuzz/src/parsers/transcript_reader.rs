//! A transcript is read or refused with its place, and reads the same as Windows saves it.

use std::path::Path;

use grove_conformance::outline::Outline;

/// Its folder cannot exist, so a relative `include` finds nothing.
const PATH: &str = "/dev/null/case.transcript";

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    // These read any file that they name.
    let names_file = |line: &str| line.contains("include") || line.contains("copy");
    if text
        .lines()
        .any(|line| names_file(line) && line.contains(['/', '\\']))
    {
        return;
    }
    let read = |text: &str| {
        let outline = Outline::parse(Path::new(PATH), text);
        outline
            .map(|it| format!("{it:?}"))
            .map_err(|error| error.to_string())
    };
    let plain = read(&text);
    if let Err(error) = &plain {
        assert!(error.contains(PATH), "the error names no place: {error}");
    }
    if !text.contains(['\r', '\u{feff}']) {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(
            read(&saved).ok(),
            plain.ok(),
            "CRLF or a byte-order mark changes {text:?}"
        );
    }
}
