use grove_mcp::prelude::*;

struct Desk;

impl Desk {
    #[grove_tool(tier = "read")]
    async fn run(&self) {}
}

fn main() {}
