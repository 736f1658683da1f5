//! What only a call with a short deadline can show.

#![allow(clippy::disallowed_methods, reason = "tests set up files")]

use grove_mcp::prelude::*;
use grove_mcp::{TestClient, json};

use super::{Db, sql};
use crate::settings::Database;

/// Add a user.
#[grove_tool(tier = "write", timeout = "50ms")]
async fn add_user(db: &Db, permit: &WritePermit) -> Result<()> {
    let add = sql!("INSERT INTO users (id) VALUES ('robin')");
    db.change(permit, [add]).await
}

#[tokio::test]
async fn a_change_that_times_out_in_the_queue_is_never_made() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mycelium.db");
    let db = Db::open(&Database::Sqlite(path.clone())).await.unwrap();
    let client = TestClient::new(crate::builder().state(db.clone()).tool::<add_user>()).unwrap();

    let other = rusqlite::Connection::open(path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let outcome = client.call_json("add_user", json!({})).await;
    assert_eq!(outcome.unwrap_err().code(), "timed_out");
    other.execute_batch("COMMIT").unwrap();

    // Batches keep their order, so this one comes after the change.
    assert!(!db.run([sql!("SELECT id FROM users")]).await.unwrap());
}
