use grove_mcp::prelude::*;

#[grove_tools]
fn run() {}

fn main() {}
