//! weft asks nothing of a private or a blocked host, however it is spelt or redirected to.
//!
//! Nothing is resolved or connected to: a recorder gets each request.

use std::net::{Ipv4Addr, Ipv6Addr};

use grove_conformance::outline::{Exchange, Outline};
use grove_mcp::TestClient;
use grove_mcp::code;
use serde_json::{Value, json};
use url::{Host, Url};

use crate::dice::Dice;
use crate::sandbox;
use crate::stage::Stage;
use crate::subject::Subject;

const SETTINGS: &str = r#"{"tools": {"urlPolicy": {"blockedDomains": ["blocked.invalid"]}}}"#;

const SCHEMES: [&str; 7] = [
    "http://",
    "https://",
    "HTTP:\\\\",
    " http:/",
    "ftp://",
    "//",
    "http://a@",
];
const PIECES: [&str; 24] = [
    "open.invalid",
    "blocked.invalid",
    "BLOCKED",
    "invalid",
    "localhost",
    "127",
    "10",
    "192.168",
    "0x7f",
    "0177",
    "2130706433",
    "0",
    "1",
    "[::1]",
    "[::ffff:10.0.0.1]",
    "[fc00::",
    "]",
    ".",
    ".",
    "。",
    "%2e",
    "@",
    ":80",
    "\\",
];
const MARKUP: [&str; 12] = [
    "<table>",
    "<tr>",
    "<td colspan=99>",
    "</table>",
    "<ul><li>",
    "<pre>",
    "<a href=a>",
    "<script>",
    "<meta charset=utf-16>",
    "&#x0;",
    "<!--",
    "é",
];

pub(crate) fn run(input: &[u8]) {
    let stage = Stage::new(&Outline::default());
    stage.write("weft.json", SETTINGS);
    let mut dice = Dice::new(input);
    let mut url = || dice.word(&SCHEMES) + &dice.words(&PIECES, 7, "");
    let (first, second) = (url(), url());
    let page = dice.words(&MARKUP, 24, "");
    sandbox::block_on(async {
        let weft = TestClient::new(Subject::Weft.assemble(&stage, &[])).expect("it is sound");
        for url in [
            &first,
            "http://open.invalid",
            &String::from_utf8_lossy(input),
        ] {
            stage.recorder.tape().due = vec![
                response(302, json!({"headers": {"location": second}})),
                response(
                    200,
                    json!({"headers": {"content-type": "text/html"}, "body": page}),
                ),
            ];
            if let Err(error) = weft.call_json("web_fetch", json!({"url": url})).await {
                assert_ne!(error.code(), code::INTERNAL_ERROR, "{url:?}");
            }
        }
    });
    let requests = &stage.recorder.tape().requests;
    assert!(!requests.is_empty(), "a public host was refused");
    for url in requests {
        assert!(may_be_asked(url), "{url} was asked");
    }
}

fn response(status: u16, response: Value) -> Exchange {
    Exchange {
        method: "GET".to_owned(),
        target: String::new(),
        request: Value::Null,
        status,
        response,
    }
}

/// By the standard library's idea of an address, where weft has its own table.
fn may_be_asked(url: &Url) -> bool {
    let is_public_v4 = |it: Ipv4Addr| {
        !(it.is_loopback() || it.is_private() || it.is_link_local() || it.is_unspecified())
    };
    let is_public_v6 = |it: Ipv6Addr| {
        !(it.is_loopback()
            || it.is_unique_local()
            || it.is_unicast_link_local()
            || it.is_unspecified())
    };
    matches!(url.scheme(), "http" | "https")
        && match url.host() {
            Some(Host::Ipv4(it)) => is_public_v4(it),
            Some(Host::Ipv6(it)) => it.to_ipv4_mapped().map_or(is_public_v6(it), is_public_v4),
            Some(Host::Domain(name)) => {
                let name = name.trim_end_matches('.');
                name != "blocked.invalid" && name.rsplit('.').next() != Some("localhost")
            }
            None => false,
        }
}
