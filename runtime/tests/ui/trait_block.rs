use grove_mcp::prelude::*;

struct Desk;

trait Run {
    fn run(&self);
}

#[grove_tools]
impl Run for Desk {
    #[grove_tool(tier = "read")]
    fn run(&self) {}
}

fn main() {}
