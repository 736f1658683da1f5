use std::sync::Arc;

use grove_mcp::prelude::*;

struct Db;

#[grove_tool(tier = "read")]
async fn run(_db: Arc<Db>) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
