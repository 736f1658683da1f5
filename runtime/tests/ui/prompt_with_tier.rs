use grove_mcp::prelude::*;

#[grove_prompt(tier = "write")]
async fn run() {}

fn main() {
    let _ = Server::builder("test", "0").prompt::<run>();
}
