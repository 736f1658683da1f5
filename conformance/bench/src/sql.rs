//! The sql suite: a validation, and a small query on a SQLite file beside wrangler's.

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Result, ensure};
use grove_sql::{Definition, Protection, Query, Rules, Schema};
use serde_json::json;

use crate::spread::Spread;
use crate::stdio::{Client, Link};

const ROUNDS: usize = 9;
const CALLS: usize = 200;
const WRANGLER_ROUNDS: usize = 3;

const POSTS: &str = "CREATE TABLE posts (id INTEGER PRIMARY KEY, author TEXT, title TEXT)";
const ROWS: &str = "INSERT INTO posts VALUES (1, 'ada', 'Acorns'), (2, 'ben', 'Roots')";
const SMALL_QUERY: &str = "SELECT title FROM posts WHERE id = 1";
/// With a join, a subquery and grouping, as in an everyday report.
const REPORT_QUERY: &str = "SELECT a.author, count(*) AS posts FROM posts a \
    JOIN posts b ON b.author = a.author WHERE a.id IN (SELECT id FROM posts WHERE title LIKE 'A%') \
    GROUP BY a.author HAVING count(*) > 1 ORDER BY posts DESC LIMIT 10";

pub(crate) fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let validation = validation_micros()?;
    let query = query_millis(folder.path())?;
    let wrangler = wrangler_millis(folder.path())?;

    let verdict = |figure: Spread, limit| {
        if figure.median < limit {
            "met"
        } else {
            "missed"
        }
    };
    println!("\n| Measure | Result | Target |");
    println!("|---|--:|---|");
    println!(
        "| A validation, µs | {validation:.1} | under 50: {} |",
        verdict(validation, 50.0)
    );
    println!(
        "| A small query through stdio, ms | {query:.2} | under 2: {} |",
        verdict(query, 2.0)
    );
    let label = "The same with `wrangler d1 execute --local`, ms";
    match wrangler {
        Some(millis) => println!(
            "| {label} | {millis:.0} | {:.0} times ours |",
            millis.median / query.median
        ),
        None => println!("| {label} | | not measured: no working wrangler on PATH |"),
    }
    Ok(())
}

fn validation_micros() -> Result<Spread> {
    let posts = Definition {
        name: "posts",
        table: "posts",
        sql: POSTS,
    };
    let schema = Schema::new([posts], &Protection::default());
    medians(1e6, || {
        black_box(Query::parse(black_box(REPORT_QUERY), Rules::Strict)?.check(&schema)?);
        Ok(())
    })
}

fn query_millis(folder: &Path) -> Result<Spread> {
    rusqlite::Connection::open(folder.join("app.sqlite"))?
        .execute_batch(&format!("{POSTS}; {ROWS}"))?;
    let mut server = Command::new(env::current_exe()?.with_file_name("grove-mcp-serve"));
    server.current_dir(folder).env("HOME", folder);
    server.args(["--database=lattice=app.sqlite", "--audit-log=audit.jsonl"]);
    let mut client = Client::open(server, Link::Pipes)?;
    let millis = medians(1e3, || {
        let call = json!({"name": "grove_db_query", "arguments": {"sql": SMALL_QUERY}});
        let reply = client.request("tools/call", call)?;
        let rows = &reply["result"]["structuredContent"]["results"];
        ensure!(*rows == json!([{"title": "Acorns"}]), "bad reply: {reply}");
        Ok(())
    })?;
    client.finish()?;
    Ok(millis)
}

fn wrangler_millis(folder: &Path) -> Result<Option<Spread>> {
    let wrangler = || {
        let mut command = Command::new("wrangler");
        // These keep it off the network and out of the user's home.
        command
            .current_dir(folder)
            .env("XDG_CONFIG_HOME", folder)
            .envs([
                ("CLOUDFLARE_CF_FETCH_ENABLED", "false"),
                ("WRANGLER_HIDE_BANNER", "true"),
                ("WRANGLER_SEND_ERROR_REPORTS", "false"),
                ("WRANGLER_SEND_METRICS", "false"),
            ]);
        command
    };
    if !wrangler()
        .arg("--version")
        .output()
        .is_ok_and(|it| it.status.success())
    {
        return Ok(None);
    }
    let database = json!({"binding": "DB", "database_name": "app", "database_id": "app"});
    fs::write(
        folder.join("wrangler.json"),
        json!({"d1_databases": [database]}).to_string(),
    )?;
    let execute = |sql: &str| {
        let started = Instant::now();
        let output = wrangler()
            .args([
                "d1",
                "execute",
                "app",
                "--local",
                "--json",
                "--command",
                sql,
            ])
            .output()?;
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains("Acorns"),
            "wrangler failed: {output:?}"
        );
        Ok(started.elapsed().as_secs_f64() * 1e3)
    };
    execute(&format!("{POSTS}; {ROWS}; {SMALL_QUERY}"))?;
    let samples = (0..WRANGLER_ROUNDS).map(|_| execute(SMALL_QUERY));
    Ok(Some(Spread::of(samples.collect::<Result<Vec<_>>>()?)))
}

/// The median time of `work` in each round, in units of which a second has `per_second`.
fn medians(per_second: f64, mut work: impl FnMut() -> Result<()>) -> Result<Spread> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS * CALLS {
        let started = Instant::now();
        work()?;
        times.push(started.elapsed().as_secs_f64() * per_second);
    }
    Ok(Spread::of(
        times
            .chunks(CALLS)
            .map(|round| Spread::of(round.iter().copied()).median),
    ))
}
