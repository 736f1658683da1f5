//! The smallest server. Try `cargo run --example one_tool -- call add '{"a": 2, "b": 3}'`.

use grove_mcp::prelude::*;

/// Add two numbers.
#[grove_tool(tier = "read")]
async fn add(a: i32, b: i32) -> i64 {
    i64::from(a) + i64::from(b)
}

fn main() -> std::process::ExitCode {
    Server::builder("calculator", "1.0.0").tool::<add>().run()
}
