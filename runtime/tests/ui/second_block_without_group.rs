use grove_mcp::prelude::*;

struct Desk;

#[grove_tools]
impl Desk {
    #[grove_tool(tier = "read")]
    fn one(&self) {}
}

#[grove_tools]
impl Desk {
    #[grove_tool(tier = "read")]
    fn two(&self) {}
}

fn main() {
    let _ = Server::builder("test", "0").toolset(Desk);
}
