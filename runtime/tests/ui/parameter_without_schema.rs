use grove_mcp::prelude::*;

struct Filter;

#[grove_tool(tier = "read")]
async fn run(_filter: Filter) {}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
