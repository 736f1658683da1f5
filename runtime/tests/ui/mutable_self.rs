use grove_mcp::prelude::*;

struct Desk;

#[grove_tools]
impl Desk {
    #[grove_tool(tier = "read")]
    async fn run(&mut self) {}
}

fn main() {
    let _ = Server::builder("test", "0").toolset(Desk);
}
