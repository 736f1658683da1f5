//! SQLite, on a thread of its own that commits all waiting batches together.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use grove_mcp::{Result, ResultExt, Value};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ToSql, params_from_iter};
use tokio::sync::oneshot;

use super::{Parameter, Rows, Statement, failure};

/// With WAL, `NORMAL` survives the death of the process. A power cut can undo the last commits.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; \
    PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768; PRAGMA temp_store = MEMORY";
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const BATCHES_PER_COMMIT: usize = 256;

#[derive(Clone)]
pub(crate) struct Sqlite(mpsc::Sender<Job>);

type Job = (Vec<Statement>, oneshot::Sender<Result<Rows>>);

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let open = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(LOCK_PATIENCE)?;
            connection.set_prepared_statement_cache_capacity(128);
            connection.execute_batch(SETTINGS).map(|()| connection)
        };
        let message = format!("Cannot open the database {}", path.display());
        let connection = open().or_fail("storage_unavailable", message)?;
        let (sender, jobs) = mpsc::channel();
        thread::Builder::new().spawn(move || work(&connection, &jobs))?;
        Ok(Self(sender))
    }

    pub(super) async fn run(&self, batch: Vec<Statement>) -> Result<Rows> {
        let (reply, outcome) = oneshot::channel();
        // If the thread has gone, so has `reply`.
        let _ = self.0.send((batch, reply));
        outcome.await.map_err(failure)?
    }
}

fn work(connection: &Connection, jobs: &mpsc::Receiver<Job>) {
    while let Ok(first) = jobs.recv() {
        let group = iter::once(first).chain(jobs.try_iter());
        let (batches, replies): (Vec<_>, Vec<_>) = group.take(BATCHES_PER_COMMIT).unzip();
        // One batch that fails may not take the others with it, so then each goes alone.
        let alone = |batch| commit(connection, std::slice::from_ref(batch)).map(|it| it.concat());
        let outcomes = match commit(connection, &batches) {
            Ok(rows) => Vec::from_iter(rows.into_iter().map(Ok)),
            Err(error) if batches.len() == 1 => vec![Err(error)],
            Err(_) => batches.iter().map(alone).collect(),
        };
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome.map_err(failure));
        }
    }
}

fn commit(connection: &Connection, batches: &[Vec<Statement>]) -> rusqlite::Result<Vec<Rows>> {
    let control = |text| connection.prepare_cached(text)?.execute([]);
    let last_rows = |batch: &Vec<Statement>| {
        (batch.iter()).try_fold(Rows::new(), |_, statement| query(connection, statement))
    };
    control("BEGIN IMMEDIATE")?;
    let rows: rusqlite::Result<_> = batches.iter().map(last_rows).collect();
    let committed = rows.and_then(|rows| control("COMMIT").map(|_| rows));
    if !connection.is_autocommit() {
        control("ROLLBACK")?;
    }
    committed
}

fn query(connection: &Connection, statement: &Statement) -> rusqlite::Result<Rows> {
    // To SQLite, `$2` is a name, and only `?2` a position.
    let mut prepared = connection.prepare_cached(&statement.text.replace('$', "?"))?;
    let columns = prepared.column_count();
    let read = |row: &rusqlite::Row| {
        let cell = |index| match row.get_ref(index)? {
            ValueRef::Integer(number) => Ok(Value::from(number)),
            _ => row.get::<_, Option<String>>(index).map(Value::from),
        };
        (0..columns).map(cell).collect()
    };
    prepared
        .query_map(params_from_iter(&statement.parameters), read)?
        .collect()
}

impl ToSql for Parameter {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(number) => number.to_sql(),
        }
    }
}
