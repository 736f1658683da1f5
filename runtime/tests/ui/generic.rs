use grove_mcp::prelude::*;

#[grove_tool(tier = "read")]
async fn run<T>(_value: T) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
