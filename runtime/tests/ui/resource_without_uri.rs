use grove_mcp::prelude::*;

#[grove_resource]
async fn run() {}

fn main() {
    let _ = Server::builder("test", "0").resource::<run>();
}
