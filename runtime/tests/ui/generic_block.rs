use grove_mcp::prelude::*;

struct Desk<T>(T);

#[grove_tools]
impl<T> Desk<T> {
    #[grove_tool(tier = "read")]
    fn run(&self) {}
}

fn main() {}
