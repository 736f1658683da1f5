use grove_mcp::prelude::*;

#[grove_tool(tier = "write")]
async fn run(_permit: &DangerousPermit) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
