use grove_mcp::prelude::*;

struct Desk;

fn main() {
    let _ = Server::builder("test", "0").toolset(Desk);
}
