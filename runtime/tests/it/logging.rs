//! A server that has a `tracing` subscriber of its own.
#![cfg(test)]

use std::fs::{self, File};
use std::io;

use grove_mcp::{RedactedLog, TestClient};
use tracing::subscriber::with_default;

use crate::{NoAudit, server};

/// One test, since what it asks about is shared by the whole process.
#[test]
fn a_subscriber_has_to_redact_if_there_are_secrets() {
    let with_secret = || {
        let server = server().audit(NoAudit);
        server.secrets().add(r#"open "sesame""#);
        server
    };
    let plain = tracing_subscriber::fmt().with_writer(io::sink).finish();
    with_default(plain, || {
        let error = with_secret().build().unwrap_err();
        assert!(error.hint().unwrap().contains("RedactedLog"), "{error:?}");
        assert!(TestClient::new(with_secret()).is_ok());
    });

    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = RedactedLog::new(File::create(log.path()).unwrap());
    with_default(
        tracing_subscriber::fmt()
            .json()
            .with_writer(writer)
            .finish(),
        || {
            let _server = with_secret().build().unwrap();
            let secret = r#"open "sesame""#;
            tracing::error!(?secret, "the key is {secret}");
        },
    );
    let line: serde_json::Value = serde_json::from_slice(&fs::read(log).unwrap()).unwrap();
    assert_eq!(line["fields"]["message"], "the key is [redacted]");
    assert_eq!(line["fields"]["secret"], r#""[redacted]""#);
}
