use grove_mcp::prelude::*;

fn query() -> Result<u8, std::fmt::Error> {
    Ok(1)
}

#[grove_tool(tier = "read")]
async fn run() -> Result<u8> {
    Ok(query()?)
}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
