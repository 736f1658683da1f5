use grove_mcp::prelude::*;

#[grove_tool(tier = "read")]
fn run(#[arg(header = "My Region")] _region: String) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
