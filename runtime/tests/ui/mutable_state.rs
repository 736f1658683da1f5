use grove_mcp::prelude::*;

struct Counter;

#[grove_tool(tier = "write")]
async fn run(_counter: &mut Counter) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
