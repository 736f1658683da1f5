//! One server, written for each toolkit as its README shows.

pub(super) const TOOLS: usize = 100;
pub(super) const EDITED_TOOL: usize = TOOLS / 2;

const PARAMETERS: &str = "
    /// Any text.
    text: String,
    /// Any number.
    count: i64,
    /// Yes, no or neither.
    flag: Option<bool>,
";

#[derive(Clone, Copy)]
pub(super) enum Toolkit {
    Ours,
    Rmcp,
}

impl Toolkit {
    pub(super) fn dependencies(self) -> &'static [&'static str] {
        match self {
            Self::Ours => &["grove_mcp"],
            Self::Rmcp => &["rmcp", "schemars", "serde", "tokio"],
        }
    }

    /// The program after so many edits to one tool's body.
    pub(super) fn source(self, edit: usize) -> String {
        let body = |number| {
            let edit = if number == EDITED_TOOL { edit } else { 0 };
            format!(r#"format!("edit {edit}: {{text}} {{count}} {{flag:?}}")"#)
        };
        match self {
            Self::Ours => on_ours(body),
            Self::Rmcp => on_rmcp(body),
        }
    }
}

fn on_ours(body: impl Fn(usize) -> String) -> String {
    let tools = for_each_tool(|number| {
        format!(
            r#"/// Describe the arguments.
            #[grove_tool(tier = "read")]
            async fn tool_{number}({PARAMETERS}) -> String {{ {} }}"#,
            body(number)
        )
    });
    let registrations = for_each_tool(|number| format!(".tool::<tool_{number}>()"));
    format!(
        r#"use grove_mcp::prelude::*;
        {tools}
        fn main() -> std::process::ExitCode {{
            grove_mcp::Server::builder("many", "0") {registrations} .run()
        }}"#
    )
}

fn on_rmcp(body: impl Fn(usize) -> String) -> String {
    let structs = for_each_tool(|number| {
        format!(
            "#[derive(serde::Deserialize, schemars::JsonSchema)]
            struct Arguments{number} {{ {PARAMETERS} }}"
        )
    });
    let tools = for_each_tool(|number| {
        format!(
            r#"#[tool(description = "Describe the arguments.")]
            async fn tool_{number}(
                &self,
                Parameters(Arguments{number} {{ text, count, flag }}): Parameters<Arguments{number}>,
            ) -> String {{ {} }}"#,
            body(number)
        )
    });
    format!(
        "use rmcp::handler::server::wrapper::Parameters;
        use rmcp::{{ServiceExt, tool, tool_router}};
        {structs}
        struct Many;
        #[tool_router(server_handler)]
        impl Many {{ {tools} }}
        #[tokio::main]
        async fn main() -> Result<(), Box<dyn std::error::Error>> {{
            Many.serve(rmcp::transport::stdio()).await?.waiting().await?;
            Ok(())
        }}"
    )
}

fn for_each_tool(write: impl Fn(usize) -> String) -> String {
    (0..TOOLS).map(|number| write(number) + "\n").collect()
}
