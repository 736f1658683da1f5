use grove_mcp::prelude::*;

struct Report;

#[grove_tool(tier = "read")]
async fn run() -> Result<Report> {
    Ok(Report)
}

fn main() {
    let _ = Server::builder("test", "0").tool::<run>();
}
