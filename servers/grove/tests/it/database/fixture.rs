use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection, params_from_iter};
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;
use wiremock::matchers::path;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::sandbox::Sandbox;

#[derive(Clone, Copy)]
pub(super) enum Backend {
    File,
    Hosted,
}

/// A SQLite file that the server knows as `lattice`, directly or through a mock of D1.
pub(super) struct Fixture {
    sandbox: Sandbox,
    flags: Vec<String>,
    d1: MockServer,
    runtime: Runtime,
}

impl Fixture {
    pub(super) fn new(backend: Backend, script: &str) -> Self {
        let sandbox = Sandbox::without_commits();
        let file = sandbox.home("app.sqlite");
        Connection::open(&file)
            .unwrap()
            .execute_batch(script)
            .unwrap();
        fs::create_dir(sandbox.home(".grove")).unwrap();
        fs::write(
            sandbox.home(".grove/gw.toml"),
            "databases.lattice.id = 'd1'",
        )
        .unwrap();
        let flags = match backend {
            Backend::File => vec![format!("--database=lattice={}", file.display())],
            Backend::Hosted => Vec::new(),
        };
        let runtime = Runtime::new().unwrap();
        let d1 = runtime.block_on(MockServer::start());
        let query = Mock::given(path("/accounts/a1/d1/database/d1/query"));
        runtime.block_on(
            query
                .respond_with(move |it: &Request| answer(&file, it))
                .mount(&d1),
        );
        Self {
            sandbox,
            flags,
            d1,
            runtime,
        }
    }

    pub(super) fn with(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub(super) fn query(&self, sql: &str) -> Value {
        self.call("grove_db_query", json!({"sql": sql}))
    }

    /// The tool's result or error.
    pub(super) fn call(&self, tool: &str, arguments: Value) -> Value {
        let output = self.output(tool, arguments);
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    pub(super) fn output(&self, tool: &str, arguments: Value) -> Output {
        let mut server = self.sandbox.server();
        server
            .env("CLOUDFLARE_API_BASE_URL", self.d1.uri())
            .env("CLOUDFLARE_API_TOKEN", "made-up-token")
            .env("CLOUDFLARE_ACCOUNT_ID", "a1")
            .args(&self.flags)
            .args(["call", tool, &arguments.to_string()]);
        server.output().unwrap()
    }

    pub(super) fn file(&self) -> PathBuf {
        self.sandbox.home("app.sqlite")
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        fs::read(self.file()).unwrap()
    }

    pub(super) fn requests(&self) -> usize {
        self.runtime
            .block_on(self.d1.received_requests())
            .unwrap()
            .len()
    }
}

fn answer(file: &Path, request: &Request) -> ResponseTemplate {
    match run(file, &request.body_json().unwrap()) {
        Ok(result) => {
            ResponseTemplate::new(200).set_body_json(json!({"success": true, "result": result}))
        }
        Err(error) => {
            let errors = json!([{"code": 7500, "message": error.to_string()}]);
            ResponseTemplate::new(400).set_body_json(json!({"success": false, "errors": errors}))
        }
    }
}

/// Runs every statement, with the right to write, as D1 does.
fn run(file: &Path, body: &Value) -> rusqlite::Result<Vec<Value>> {
    let connection = Connection::open(file)?;
    let params = body["params"].as_array().unwrap().iter().map(Value::as_str);
    let statements = Batch::new(&connection, body["sql"].as_str().unwrap());
    let results = statements.map(|mut statement| {
        let rows: Vec<_> = statement
            .query(params_from_iter(params.clone()))?
            .map(row)
            .collect()?;
        Ok(json!({"success": true, "results": rows}))
    });
    results.collect()
}

fn row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Map<String, Value>> {
    let cell = |(index, name): (usize, &str)| {
        let value = match row.get_ref(index)? {
            ValueRef::Null => Value::Null,
            // D1 passes it through a JavaScript number.
            ValueRef::Integer(number) => json!(number as f64 as i64),
            ValueRef::Real(number) => json!(number),
            ValueRef::Text(text) => json!(String::from_utf8_lossy(text)),
            ValueRef::Blob(bytes) => json!(bytes),
        };
        Ok((name.to_owned(), value))
    };
    row.as_ref().column_names().enumerate().map(cell).collect()
}
