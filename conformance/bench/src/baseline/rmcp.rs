//! The echo tool on rmcp's own macros and transports.

use anyhow::Result;
use rmcp::handler::server::{router::tool::ToolRouter, wrapper::Parameters};
use rmcp::transport::{stdio, stdio_pipes};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

/// rmcp's defaults: blocking standard streams, and a router that is built for each call.
pub(super) async fn serve_stock() -> Result<()> {
    Stock.serve(stdio()).await?.waiting().await?;
    Ok(())
}

/// What rmcp's reference offers for speed: non-blocking pipes, and a router that is built once.
pub(super) async fn serve_tuned() -> Result<()> {
    Tuned::new().serve(stdio_pipes()).await?.waiting().await?;
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

pub(crate) struct Stock;

#[tool_router(server_handler)]
impl Stock {
    #[tool(description = "Return the text.")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

pub(crate) struct Tuned {
    router: ToolRouter<Self>,
}

#[tool_router]
impl Tuned {
    pub(crate) fn new() -> Self {
        let router = Self::tool_router();
        Self { router }
    }

    #[tool(description = "Return the text.")]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

#[tool_handler(router = self.router)]
impl ServerHandler for Tuned {}
