use grove_mcp::prelude::*;

struct Desk;

#[grove_tools(group = "admin")]
impl Desk {
    #[grove_tool(tier = "read")]
    fn run(&self) {}
}

fn main() {}
