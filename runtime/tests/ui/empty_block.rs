use grove_mcp::prelude::*;

struct Desk;

#[grove_tools]
impl Desk {
    fn run(&self) {}
}

fn main() {}
