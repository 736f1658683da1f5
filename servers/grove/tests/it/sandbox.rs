use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const SET_UP: &str = "
    git config --global user.name 'Ada Oak'
    git config --global user.email ada@example.com
    git init --bare --initial-branch=main ../remote.git
    git init --initial-branch=main
    git remote add origin ../remote.git";

const FIRST_COMMIT: &str = "
    echo roots > oak.txt
    git add . && git commit -m 'feat: plant an oak'
    git push --set-upstream origin main";

/// A home folder that holds the repository `work tree` and its remote, `remote.git`.
pub(crate) struct Sandbox {
    home: TempDir,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(&'static str, &'static str)>,
}

impl Sandbox {
    /// With `oak.txt` committed and pushed.
    pub(crate) fn new() -> Self {
        let sandbox = Self::without_commits();
        sandbox.sh(FIRST_COMMIT);
        sandbox
    }

    pub(crate) fn without_commits() -> Self {
        let home = TempDir::new().unwrap();
        let cwd = home.path().join("work tree");
        fs::create_dir(&cwd).unwrap();
        let env = Vec::new();
        let sandbox = Self { home, cwd, env };
        sandbox.sh(SET_UP);
        sandbox
    }

    pub(crate) fn home(&self, path: &str) -> PathBuf {
        self.home.path().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.cwd.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub(crate) fn hook(&self, name: &str, script: &str) {
        self.script(&format!(".git/hooks/{name}"), script);
    }

    /// A `PATH` on which the scripts in `../bin` come first.
    pub(crate) fn search_path(&self) -> String {
        let rest = std::env::var("PATH").unwrap();
        format!("{}:{rest}", self.home("bin").display())
    }

    /// A child writes it. Were it open here during another test's fork, it could not be run.
    pub(crate) fn script(&self, path: &str, script: &str) {
        let write = r#"mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1""#;
        let mut shell = self.command("sh");
        shell.args(["-ec", write, "sh", path, script]);
        assert!(shell.status().unwrap().success());
    }

    /// Runs a script that has to succeed, and returns its trimmed output.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    /// Everything that a refused call has to leave alone.
    pub(crate) fn state(&self) -> String {
        self.sh("git show-ref; git -C ../remote.git show-ref; cksum .git/index; ls -A . .. .git")
    }

    pub(crate) fn server(&self) -> Command {
        let mut server = self.command(env!("CARGO_BIN_EXE_grove-mcp-serve"));
        server.envs(self.env.iter().copied());
        server
    }

    /// Calls `grove_git_{tool}` with the arguments just as given.
    pub(crate) fn call(&self, tool: &str, arguments: &Value) -> Output {
        let call = ["call", &format!("grove_git_{tool}"), &arguments.to_string()];
        self.server().args(call).output().unwrap()
    }

    /// The result of a call, confirmed if it is a write.
    #[track_caller]
    pub(crate) fn ok(&self, tool: &str, arguments: Value) -> Value {
        self.confirmed_call(tool, arguments, 0)
    }

    /// The error of a call that has to fail with `code` and change nothing.
    #[track_caller]
    pub(crate) fn refused(&self, tool: &str, arguments: Value, code: &str) -> String {
        let before = self.state();
        let error = self.confirmed_call(tool, arguments.clone(), 1);
        assert_eq!(error["code"], code, "{arguments}: {error}");
        assert_eq!(self.state(), before, "{arguments}");
        error["error"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn confirmed_call(&self, tool: &str, mut arguments: Value, exit: i32) -> Value {
        if matches!(tool, "commit" | "push") {
            arguments["confirm"] = json!(true);
        }
        let output = self.call(tool, &arguments);
        assert_eq!(output.status.code(), Some(exit), "{arguments}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.cwd)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path())
            // Inside the remote, the audit log stays out of `state`.
            .env("XDG_STATE_HOME", self.home("remote.git/state"))
            .env(
                "GIT_CEILING_DIRECTORIES",
                self.home.path().parent().unwrap(),
            )
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ALLOW_PROTOCOL", "file");
        command
    }
}

/// One field of each object in a list.
pub(crate) fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| row[field].as_str().unwrap()).collect()
}
