//! A server of its own, which the desk mounts.

use grove_mcp::prelude::*;

const ADVICE: [(&str, &str); 2] = [
    ("jam", "Open the back cover, and pull the paper out slowly."),
    ("toner", "Rock the cartridge from side to side."),
];

pub(crate) fn server() -> ServerBuilder {
    Server::builder("handbook", "1.0.0").tool::<search>()
}

/// Find advice for a problem.
#[grove_tool(tier = "read", closed_world)]
fn search(problem: String) -> Vec<String> {
    let problem = problem.to_lowercase();
    let matching = ADVICE.iter().filter(|(word, _)| problem.contains(word));
    matching.map(|(_, advice)| (*advice).to_owned()).collect()
}
