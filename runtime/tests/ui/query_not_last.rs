use grove_mcp::prelude::*;

#[grove_resource(uri = "notes://all{?status}/more")]
fn run() {}

fn main() {
    let _ = Server::builder("test", "0").resource::<run>();
}
