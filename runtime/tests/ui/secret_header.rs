use grove_mcp::prelude::*;

#[grove_tool(tier = "read")]
fn run(#[arg(secret, header = "Key")] _key: String) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
