use grove_mcp::prelude::*;

#[grove_tool]
async fn run() {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
