//! The validator alone. The server's tests run what it accepts.

use grove_sql::{CheckedQuery, Definition, Protection, Query, Refusal, Rule, Rules, Schema};

/// Each is the `name`, `tbl_name` and `sql` of a row in `sqlite_master`.
#[rustfmt::skip]
const SCHEMA: &[[&str; 3]] = &[
    ["posts", "posts", "CREATE TABLE posts (id, title)"],
    ["Sessions", "Sessions", "CREATE TABLE Sessions (token)"],
    ["tenants", "tenants", "CREATE TABLE tenants (id, name, [Encrypted_DEK], b AS (a), a AS (hex(encrypted_dek)))"],
    ["names", "names", "CREATE VIEW names AS SELECT name FROM tenants"],
    ["whole", "whole", "CREATE VIEW whole (a, b, c, d, e) AS SELECT * FROM tenants"],
    ["on_whole", "on_whole", "CREATE VIEW on_whole AS SELECT 1 IN whole"],
    ["pages", "pages", "CREATE VIEW pages AS SELECT * FROM dbstat"],
    ["garbled", "garbled", "CREATE VIEW garbled AS SELECT FROM"],
    ["short", "short", "CREATE VIRTUAL TABLE short USING fts5(token, c = [sessions])"],
    ["short_data", "short_data", "CREATE TABLE 'short_data' (id, block)"],
    ["words", "words", "CREATE VIRTUAL TABLE words USING fts5vocab(short, row)"],
    ["by_name", "by_name", "CREATE VIRTUAL TABLE by_name USING fts5(name, sessions, content=tenants)"],
    ["by_key", "by_key", "CREATE VIRTUAL TABLE by_key USING fts5(encrypted_dek, content=tenants)"],
    ["by_all", "by_all", "CREATE VIRTUAL TABLE by_all USING fts4(content=tenants)"],
    ["copy", "copy", "CREATE VIRTUAL TABLE copy USING fts5(text)"],
    ["fill", "Sessions", "CREATE TRIGGER fill AFTER INSERT ON Sessions BEGIN INSERT INTO copy VALUES (new.token); END"],
    ["notes", "notes", "CREATE TABLE notes (a, b AS (a + 1))"],
    ["f1", "f1", "CREATE VIRTUAL TABLE f1 USING fts5(text)"],
    ["f1_content", "f1_content", "CREATE TABLE f1_content (id, c0)"],
    ["t1", "posts", "CREATE TRIGGER t1 AFTER INSERT ON posts BEGIN INSERT INTO f1 SELECT token FROM sessions; END"],
    ["f2", "f2", "CREATE VIRTUAL TABLE f2 USING fts5(c, d, e, f, g)"],
    ["t2", "posts", "CREATE TRIGGER t2 AFTER INSERT ON posts BEGIN INSERT INTO f2 SELECT t.* FROM tenants t; END"],
    ["f3", "f3", "CREATE VIRTUAL TABLE f3 USING fts5(text)"],
    ["t3", "posts", "CREATE TRIGGER t3 AFTER INSERT ON posts BEGIN UPDATE OR IGNORE f3 SET text = (SELECT c FROM whole); END"],
    ["f4", "f4", "CREATE VIRTUAL TABLE f4 USING fts5(text)"],
    ["inbox", "inbox", "CREATE VIEW inbox AS SELECT 1 AS text"],
    ["t4", "inbox", "CREATE TRIGGER t4 INSTEAD OF INSERT ON inbox BEGIN INSERT INTO f4 VALUES (new.text); END"],
    ["t5", "posts", "CREATE TRIGGER t5 AFTER INSERT ON posts BEGIN INSERT INTO inbox SELECT b FROM tenants; END"],
    ["harmless", "harmless", "CREATE VIRTUAL TABLE harmless USING fts5(text)"],
    ["t6", "posts", "CREATE TRIGGER t6 AFTER INSERT ON posts BEGIN INSERT INTO harmless SELECT name || count(*) * 2 FROM tenants; END"],
    ["sqlite_stat4", "sqlite_stat4", "CREATE TABLE sqlite_stat4 (sample)"],
];

fn validate(sql: &str) -> Result<CheckedQuery, Refusal> {
    let definitions = SCHEMA
        .iter()
        .map(|[name, table, sql]| Definition { name, table, sql });
    Query::parse(sql, Rules::Relaxed)?.check(&Schema::new(definitions, &Protection::default()))
}

#[track_caller]
fn check(broken: Option<Rule>, queries: &[&str]) {
    for sql in queries {
        assert_eq!(validate(sql).err().map(|it| it.rule()), broken, "{sql}");
    }
}

#[test]
fn harmless_queries_pass() {
    check(
        None,
        &[
            "\u{feff}SELECT 1;\r\n",
            "SELECT 1; -- done; really",
            "SELECT * FROM tenants ORDER BY 2",
            "SELECT * FROM harmless",
            "SELECT 'encrypted_dek', count(*) FROM tenants",
            "SELECT * FROM (SELECT p.*, t.name FROM posts p JOIN tenants t USING (id))",
            "SELECT * FROM names, by_name, json_each('[1]')",
            "WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT 1 IN a",
        ],
    );
}

#[test]
fn no_use_of_a_secret_column_passes() {
    check(
        Some(Rule::SecretColumn),
        &[
            "SELECT id FROM tenants t WHERE t.'ENCRYPTED_DEK' > 'm'",
            "SELECT b FROM tenants",
            "SELECT 1 FROM tenants JOIN (SELECT 'guess' AS encrypted_dek) USING (encrypted_dek)",
            "SELECT 1 FROM (SELECT 'guess' AS encrypted_dek) NATURAL JOIN (posts, tenants)",
            "WITH t(a, b, c, d, e) AS (SELECT * FROM tenants) SELECT c FROM t",
            "SELECT 1, 2, 3, 4, 5 UNION SELECT t.* FROM tenants t",
            "SELECT (1, 2, 3, 4, 5) IN tenants",
            "SELECT x.* FROM (posts, tenants) x",
            "SELECT * FROM tenants ORDER BY 3",
            "SELECT * FROM tenants GROUP BY +(0x3) COLLATE nocase",
        ],
    );
}

#[test]
fn what_is_built_on_protected_data_is_protected() {
    for table in [
        "whole",
        "on_whole",
        "pages",
        "garbled",
        "short",
        "short_data",
        "words",
        "by_key",
        "by_all",
        "copy",
        "f1",
        "f1_content",
        "f2",
        "f3",
        "f4",
        "sqlite_stat4",
        "dbstat",
        "sqlite_dbpage",
    ] {
        check(
            Some(Rule::ProtectedTable),
            &[&format!("SELECT 1 FROM {table}")],
        );
    }
}

#[test]
fn other_ways_in_are_closed() {
    check(
        Some(Rule::UnknownTable),
        &[
            "SELECT * FROM sqlite_stmt",
            "SELECT * FROM (WITH bytecode AS (SELECT 1) SELECT 1), bytecode",
            "WITH bytecode AS (SELECT 1) SELECT * FROM main.bytecode",
        ],
    );
    check(
        Some(Rule::SelectOnly),
        &[
            "SELECT \"OPTIMIZE\"(by_name) FROM by_name",
            "SELECT 1 IN pragma_optimize",
            "EXPLAIN SELECT 1",
        ],
    );
    check(
        Some(Rule::Syntax),
        &["SELECT \u{feff}encrypted_dek FROM tenants"],
    );
    check(
        Some(Rule::Semicolon),
        &["SELECT 1;;", "SELECT 'a;b' AS 'a;b'"],
    );
}

#[test]
fn size_and_depth_are_bounded() {
    let nested = |n| format!("SELECT {}1{}", "(SELECT ".repeat(n), ")".repeat(n));
    let chained = |n| format!("SELECT {}1", "1+".repeat(n));
    check(None, &[&nested(64), &chained(499)]);
    check(
        Some(Rule::Nesting),
        &[
            &nested(65),
            &chained(40_000),
            &format!("SELECT {}1", "~".repeat(90_000)),
        ],
    );
    check(Some(Rule::Length), &[&chained(50_000)]);
}

#[test]
fn a_refusal_gives_the_place_in_characters() {
    for (sql, place) in [
        ("SELECT sessions,\n  'é' FROM [Sessions]", (2, 12)),
        ("SELECT 1,\n'é', 'open", (2, 6)),
    ] {
        let found = validate(sql).unwrap_err().place();
        assert_eq!((found.line, found.column), place, "{sql}");
    }
}

#[test]
fn comments_are_not_sent() {
    let query = validate("SELECT 1 -/* ; */- 2, '--' -- end").unwrap();
    assert_eq!(
        query.sql(),
        "SELECT * FROM (SELECT 1 - - 2, '--') LIMIT 1001"
    );
}

#[test]
fn a_generated_column_is_secret_only_in_its_own_table() {
    assert!(!validate("SELECT a, b FROM notes").unwrap().masks("b"));
    assert!(validate("SELECT * FROM tenants").unwrap().masks("b"));
}

#[test]
fn the_strict_hint_fits_nested_calls() {
    let sql = "SELECT round(avg(length(title))) FROM posts";
    let hint = Query::parse(sql, Rules::Strict).unwrap_err().hint();
    assert!(
        hint.contains("function") && !hint.contains("subquer"),
        "{hint}"
    );
}
