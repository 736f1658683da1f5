//! The check and the real shell have to read a line alike.

use super::Fixture;

const LINES: usize = 2000;

/// What can surround a command, and so decide whether it is one.
const WRAPPERS: [(&str, &str); 14] = [
    ("'", "'"),
    ("\"", "\""),
    ("\"", "\""),
    ("$(", ")"),
    ("$(echo ", ")"),
    ("`echo ", "`"),
    ("${a:-", "}"),
    ("${a:-;", ";}"),
    ("$((", "))"),
    ("#", "\n"),
    ("\n", "\n"),
    ("<<E\n", "\nE\n"),
    ("<<'E'\n", "\nE\n"),
    ("<<-E ", "\n\tE\n"),
];

const NOISE: [&str; 16] = [
    "'", "\"", "\\", "\\\n", "#", " #", "$", "(", ")", "`", "}", "\n", "\nE\n", ";", " ", "\r",
];

#[tokio::test]
async fn no_accepted_line_starts_an_unlisted_program() {
    let weft = Fixture::allowing(&["echo"]);
    let mut state = 0x5eed_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let (mut accepted, mut escaped) = (0, Vec::new());
    for _ in 0..LINES {
        let mut parts = vec![
            [
                "$(touch ran)",
                "`touch ran`",
                "\ntouch ran\n",
                ";touch ran;",
            ][below(4)],
        ];
        for _ in 0..=below(3) {
            let (open, close) = WRAPPERS[below(WRAPPERS.len())];
            parts.insert(0, open);
            parts.push(close);
        }
        for _ in 0..below(4) {
            parts.insert(below(parts.len() + 1), NOISE[below(NOISE.len())]);
        }
        let line = format!("echo {}", parts.concat());
        match weft.exec_for(None, &line).await {
            Ok(_) => accepted += 1,
            Err(error) => assert_ne!(error.code(), "execution_failed", "{line:?}"),
        }
        if std::fs::remove_file(weft.path("work/ran")).is_ok() {
            escaped.push(line);
        }
    }
    assert_eq!(escaped, [""; 0]);
    assert!(accepted > LINES / 20, "only {accepted} lines ran");
}
