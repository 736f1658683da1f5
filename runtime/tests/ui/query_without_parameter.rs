use grove_mcp::prelude::*;

#[grove_resource(uri = "notes://all{?status}")]
fn run() {}

fn main() {
    let _ = Server::builder("test", "0").resource::<run>();
}
