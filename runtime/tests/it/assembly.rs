//! Mistakes that only show once the server is put together.

use grove_mcp::prelude::*;
use grove_mcp::{PermissionFilter, Rule, TestClient, Tier};

use crate::server;

struct Database;

#[grove_tool(tier = "read")]
async fn query(_database: &Database) {}

#[grove_tool(tier = "read", name = "query")]
async fn twin() {}

#[grove_tool(tier = "read")]
async fn wrong_default(#[arg(default = "ten")] _limit: u32) {}

#[grove_tool(tier = "read")]
async fn default_out_of_bounds(#[arg(default, min = 1)] _limit: u32) {}

#[grove_tool(tier = "read")]
async fn bounded_flag(#[arg(max = 1)] _flag: bool) {}

#[test]
fn each_mistake_is_named() {
    let ruled = |tier, rule| server().permissions(PermissionFilter::default().rule(tier, rule));
    let cases = [
        (
            server().tool::<query>(),
            "`query` borrows `it::assembly::Database`",
        ),
        (
            server().state(Database).state(Database),
            "`it::assembly::Database` was added twice",
        ),
        (
            server().state(Database).tool::<query>().tool::<twin>(),
            "Two tools are named `query`",
        ),
        (
            server().tool::<wrong_default>(),
            "`limit` cannot have the default \"ten\"",
        ),
        (
            server().tool::<default_out_of_bounds>(),
            "`limit` has the default 0, beyond its bound 1",
        ),
        (
            server().tool::<bounded_flag>(),
            "`flag` is no number, text or list",
        ),
        (ruled(Tier::Dangerous, Rule::Allow), "choose deny or ask"),
        (ruled(Tier::Dangerous, Rule::Confirm), "choose deny or ask"),
    ];
    for (server, expected) in cases {
        let error = TestClient::new(server).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}
