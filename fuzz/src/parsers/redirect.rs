//! mycelium sends a code only where its client registered, but for a port on loopback.

use std::net::IpAddr;

use mycelium::fuzzing::{is_acceptable, matches};
use url::Url;

use crate::dice::Dice;

const SCHEMES: [&str; 6] = [
    "http://",
    "https://",
    "HTTP:/",
    "app:",
    "javascript:",
    "http:\\\\",
];
const HOSTS: [&str; 9] = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    "a.example",
    "127.1",
    "LOCALHOST",
    "localhost.",
    "0x7f.1",
    "",
];
const PIECES: [&str; 16] = [
    "/back",
    ":1",
    ":80",
    "/",
    "@",
    "\\",
    "?a",
    "#",
    ".",
    "/..",
    "%2e",
    ".a.example",
    "\t",
    " ",
    "é",
    ":",
];

pub(crate) fn run(input: &[u8]) {
    if let Some((registered, asked)) = String::from_utf8_lossy(input).split_once('\n') {
        examine(registered, asked);
    }
    let mut dice = Dice::new(input);
    let start = dice.word(&SCHEMES) + &dice.word(&HOSTS);
    let registered = start.clone() + &dice.words(&PIECES, 3, "");
    let mut asked = registered.clone();
    for _ in 0..dice.below(3) {
        let at = if dice.once_in(2) {
            dice.below(asked.len() + 1)
        } else {
            start.len()
        };
        asked.insert_str(asked.floor_char_boundary(at), &dice.word(&PIECES));
    }
    examine(&registered, &asked);
}

fn examine(registered: &str, asked: &str) {
    if !is_acceptable(registered) {
        return;
    }
    // As a browser reads it.
    let parse = |uri| Url::parse(uri).unwrap_or_else(|_| panic!("{uri:?} is no URL"));
    let theirs = parse(registered);
    assert!(
        matches(registered, registered),
        "{registered} does not match itself"
    );
    assert!(
        !["javascript", "data", "file"].contains(&theirs.scheme()),
        "{registered} runs"
    );
    if theirs.scheme() == "http" {
        assert!(
            is_on_this_machine(&theirs),
            "{registered} travels in the clear"
        );
        let mut moved = theirs.clone();
        moved.set_port(Some(9)).expect("it has a host");
        let fits = is_acceptable(moved.as_str());
        assert!(
            !fits || matches(registered, moved.as_str()),
            "{moved} is {registered}"
        );
    }
    if matches(registered, asked) && asked != registered {
        let place = |url: &Url| {
            let (start, end) = (url::Position::AfterHost, url::Position::BeforePath);
            format!("{}{}", &url[..start], &url[end..])
        };
        let is_same = theirs.scheme() == "http" && place(&theirs) == place(&parse(asked));
        let fits_header = asked.bytes().all(|byte| byte.is_ascii_graphic());
        assert!(
            is_same && fits_header,
            "{asked:?} passes for {registered:?}"
        );
    }
}

fn is_on_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
