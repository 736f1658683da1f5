use grove_mcp::prelude::*;

#[grove_resource(uri = "notes://all")]
async fn run(_id: String) {}

fn main() {
    let _ = Server::builder("test", "0").resource::<run>();
}
