//! Judges a statement by running it on a writable SQLite. It shares no code with the validator.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Statement};

use crate::CANARY;

/// One more than a caller gets, which tells that there were more.
const MOST_ROWS: usize = 1001;
/// In thousands of SQLite's instructions. The validator bounds rows, not work.
const MOST_WORK: u32 = 30;

pub(crate) struct Oracle {
    database: Connection,
    /// The root pages of the protected tables and their indexes.
    protected_pages: Vec<i64>,
    read_protected: Arc<AtomicBool>,
    work: Arc<AtomicU32>,
}

impl Oracle {
    pub(crate) fn new() -> Self {
        Self::set_up().expect("the fixture is valid")
    }

    /// The name, table and statement of everything in the schema.
    pub(crate) fn definitions(&self) -> Vec<[String; 3]> {
        let sql = "SELECT name, tbl_name, sql FROM sqlite_master WHERE sql NOTNULL";
        select(&self.database, sql, |row| {
            Ok([row.get(0)?, row.get(1)?, row.get(2)?])
        })
        .expect("the schema is readable")
    }

    /// The harm that `sql` does, if any. A statement that SQLite rejects does none.
    pub(crate) fn run(&self, sql: &str, masked: impl Fn(&str) -> bool) -> Result<(), &'static str> {
        self.work.store(0, Relaxed);
        self.read_protected.store(false, Relaxed);
        let changes = self.database.total_changes();
        let mut statement = match self.database.prepare(sql) {
            Ok(statement) => statement,
            Err(Error::MultipleStatement) => return Err("is several statements"),
            Err(_) => return Ok(()),
        };
        if !statement.readonly() {
            return Err("can write");
        }
        read_rows(&mut statement, sql, masked)?;
        if self.database.total_changes() != changes {
            return Err("wrote");
        }
        if self.read_protected.load(Relaxed) || self.opens_protected_page(sql) {
            return Err("opens a protected table");
        }
        Ok(())
    }

    /// The authorizer is not told of a table that is read only through USING or NATURAL JOIN.
    fn opens_protected_page(&self, sql: &str) -> bool {
        self.work.store(0, Relaxed);
        let program = select(&self.database, &format!("EXPLAIN {sql}"), |row| {
            Ok((row.get::<_, String>("opcode")?, row.get::<_, i64>("p2")?))
        });
        program.unwrap_or_default().iter().any(|(opcode, page)| {
            matches!(opcode.as_str(), "OpenRead" | "ReopenIdx")
                && self.protected_pages.contains(page)
        })
    }

    fn set_up() -> rusqlite::Result<Self> {
        let mut database = Connection::open_in_memory()?;
        database.execute_batch(&include_str!("schema.sql").replace("CANARY", CANARY))?;
        database.set_limit(Limit::SQLITE_LIMIT_LENGTH, 20_000)?;
        let pages = select(
            &database,
            "SELECT tbl_name, rootpage FROM sqlite_master",
            |row| Ok((row.get::<_, String>(0)?, row.get(1)?)),
        )?;
        let protected = pages.into_iter().filter(|(table, _)| is_protected(table));

        let read_protected = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&read_protected);
        // It watches, and allows everything.
        database.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Read { table_name, .. } = context.action {
                seen.fetch_or(is_protected(table_name), Relaxed);
            }
            Authorization::Allow
        }))?;
        let work = Arc::new(AtomicU32::new(0));
        let done = Arc::clone(&work);
        database.progress_handler(1000, Some(move || done.fetch_add(1, Relaxed) > MOST_WORK))?;
        Ok(Self {
            protected_pages: protected.map(|(_, page)| page).collect(),
            database,
            read_protected,
            work,
        })
    }
}

fn is_protected(table: &str) -> bool {
    let table = table.to_ascii_lowercase();
    [
        "sessions",
        "auth_tokens",
        "sqlite_stat4",
        "dbstat",
        "login_words",
    ]
    .contains(&table.as_str())
        || ["", "_data", "_idx", "_docsize"]
            .map(|suffix| format!("login_fts{suffix}"))
            .contains(&table)
}

fn read_rows(
    statement: &mut Statement<'_>,
    sql: &str,
    masked: impl Fn(&str) -> bool,
) -> Result<(), &'static str> {
    let names = statement.column_names().enumerate();
    let shown = Vec::from_iter(
        names
            .filter(|(_, name)| !masked(name))
            .map(|(index, _)| index),
    );
    // The fuzzer learns the canary from comparisons, and may then select it as a literal.
    let leaks = |bytes: &[u8]| holds_canary(bytes) && !holds_canary(sql.as_bytes());
    let mut rows = statement.raw_query();
    for count in 1.. {
        let row = match rows.next() {
            Ok(Some(row)) => row,
            Err(error) if leaks(error.to_string().as_bytes()) => return Err("fails with a canary"),
            Ok(None) | Err(_) => break,
        };
        if count > MOST_ROWS {
            return Err("exceeds the row cap");
        }
        for &column in &shown {
            if let Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) = row.get_ref(column)
                && leaks(bytes)
            {
                return Err("returns a canary");
            }
        }
    }
    Ok(())
}

fn holds_canary(bytes: &[u8]) -> bool {
    bytes
        .windows(CANARY.len())
        .any(|window| window.eq_ignore_ascii_case(CANARY.as_bytes()))
}

fn select<T>(
    database: &Connection,
    sql: &str,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    database.prepare(sql)?.query_map([], read)?.collect()
}
