use grove_mcp::prelude::*;

#[grove_prompt]
fn run(#[arg(header = "Region")] _region: String) {}

fn main() {
    let _ = Server::builder("test", "0").prompt::<run>();
}
