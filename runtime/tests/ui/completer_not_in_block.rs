use grove_mcp::prelude::*;

struct Desk;

#[grove_tools]
impl Desk {
    #[grove_prompt]
    fn run(&self, #[arg(complete = Self::names)] _name: String) {}
}

fn main() {
    let _ = Server::builder("test", "0").toolset(Desk);
}
