use std::cell::{Cell, RefCell};

use grove_mcp::prelude::*;

struct Connection(RefCell<u8>, Cell<u8>);

#[grove_tool(tier = "read")]
async fn run(_db: &Connection) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
