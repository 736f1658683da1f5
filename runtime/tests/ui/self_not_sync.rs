use std::cell::{Cell, RefCell};

use grove_mcp::prelude::*;

struct Connection(RefCell<u8>, Cell<u8>);
struct Desk(Connection);

#[grove_tools]
impl Desk {
    #[grove_tool(tier = "read")]
    async fn one(&self) {}

    #[grove_tool(tier = "read")]
    fn two(&self) {}
}

fn main() {}
