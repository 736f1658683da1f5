use grove_mcp::prelude::*;

struct Desk;

#[grove_tool(tier = "read")]
impl Desk {
    fn run(&self) {}
}

fn main() {}
