//! The echo tool on the SDKs of other languages. Paths start at the repository's root.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

const INTEROP: &str = "conformance/interop";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Script {
    TypeScriptSdk,
    PythonSdk,
    FastMcp,
}

impl Script {
    /// Those that can run here. The others are named on standard error.
    pub(crate) fn installed() -> Result<Vec<Self>> {
        let mut installed = Vec::new();
        for script in [Self::TypeScriptSdk, Self::PythonSdk, Self::FastMcp] {
            if script.packages()?.exists() {
                installed.push(script);
            } else {
                let label = script.label();
                eprintln!("{label} is not installed; see docs/performance.md");
            }
        }
        Ok(installed)
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::TypeScriptSdk => "TypeScript SDK",
            Self::PythonSdk => "Python SDK",
            Self::FastMcp => "FastMCP",
        }
    }

    pub(crate) fn command(self) -> Result<Command> {
        let python = self.packages()?.join("bin/python");
        let (interpreter, file) = match self {
            Self::TypeScriptSdk => (node()?, "typescript_sdk.js"),
            Self::PythonSdk => (python, "python_sdk.py"),
            Self::FastMcp => (python, "fast_mcp.py"),
        };
        let mut command = Command::new(interpreter);
        command.arg(format!("{INTEROP}/baselines/{file}"));
        Ok(command)
    }

    fn packages(self) -> Result<PathBuf> {
        match self {
            Self::TypeScriptSdk => Ok(PathBuf::from(INTEROP).join("node_modules")),
            Self::PythonSdk => interop_tool("venv"),
            Self::FastMcp => interop_tool("fastmcp"),
        }
    }
}

/// `cargo xtask interop` installs its own only if the one on `PATH` will not do.
fn node() -> Result<PathBuf> {
    let own = interop_tool("node/bin/node")?;
    Ok(if own.exists() { own } else { "node".into() })
}

/// A path under TARGET/interop. This program is TARGET/release/grove-bench.
fn interop_tool(path: &str) -> Result<PathBuf> {
    let mut release = env::current_exe()?;
    release.pop();
    Ok(release.with_file_name("interop").join(path))
}
