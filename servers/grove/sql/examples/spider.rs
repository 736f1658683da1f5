//! Counts how many of Spider's ordinary queries each rule set refuses, and fails if `relaxed`
//! refuses any or SQLite rejects what it would be sent.
//!
//! The argument is a folder with `schemas.json`, `spider-dev.jsonl` and `spider2-lite.jsonl`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use grove_sql::{Definition, Protection, Query, Rules, Schema};
use rusqlite::Connection;

#[derive(serde::Deserialize)]
struct Case {
    db: String,
    sql: String,
}

#[expect(clippy::disallowed_methods, reason = "this is no tool")]
fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("name the data's folder")?);
    let read = |name| {
        let path = folder.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let scripts: BTreeMap<String, Vec<String>> = serde_json::from_str(&read("schemas.json")?)?;
    for file in ["spider-dev.jsonl", "spider2-lite.jsonl"] {
        let (mut total, mut refused) = (0, 0);
        for line in read(file)?.lines() {
            let Case { db, sql } = serde_json::from_str(line)?;
            let (database, schema) = create(scripts.get(&db).context("a schema is missing")?)?;
            let validate = |rules| Query::parse(&sql, rules)?.check(&schema);
            let query =
                validate(Rules::Relaxed).with_context(|| format!("relaxed refuses {sql}"))?;
            database.prepare(query.sql())?;
            total += 1;
            refused += usize::from(validate(Rules::Strict).is_err());
        }
        ensure!(total > 0, "{file} is empty");
        println!("{file}: of {total} queries, relaxed refuses none and strict {refused}");
    }
    Ok(())
}

fn create(statements: &[String]) -> Result<(Connection, Schema)> {
    let database = Connection::open_in_memory()?;
    database.execute_batch(&statements.join(";"))?;
    let rows: Vec<(String, String)> = database
        .prepare("SELECT name, sql FROM sqlite_master WHERE type = 'table'")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let definitions = rows.iter().map(|(name, sql)| Definition {
        name,
        table: name,
        sql,
    });
    Ok((database, Schema::new(definitions, &Protection::default())))
}
