use grove_mcp::prelude::*;

#[grove_tool(tier = "read")]
async fn run(_name: &str) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
