use grove_mcp::prelude::*;

#[grove_tool(tier = "read")]
async fn run(#[arg(clamp)] _limit: u32) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
