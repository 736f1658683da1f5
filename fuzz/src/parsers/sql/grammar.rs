//! Builds queries over a small vocabulary, so that most are valid and their parts interact.

use arbitrary::{Result, Unstructured};

/// Beyond this depth every symbol takes its first form, which does not recur.
const MAX_DEPTH: usize = 7;

/// The forms of a symbol. In them, `<symbol>` is expanded in turn.
fn forms(symbol: &str) -> &'static [&'static str] {
    match symbol {
        "statement" => &[
            "<select>",
            "<select>",
            "<select>",
            "<select>;",
            "<select>; <write>",
            "<select> <noise>",
            "<noise> <select>",
            "WITH t AS (<select>) <write>",
            "<write>",
            "<select>) <noise> (<select>",
        ],
        "write" => &[
            "DELETE FROM posts",
            "UPDATE posts SET title = <expr>",
            "REPLACE INTO numbers VALUES (1)",
        ],
        "select" => &[
            "<core>",
            "<core>",
            "<core> ORDER BY <expr>",
            "<core> LIMIT <expr>",
            "<core> LIMIT <expr>, <expr>",
            "<core> UNION ALL <core>",
            "<core> EXCEPT <core>",
            "<core> INTERSECT VALUES (<expr>)",
            "WITH <table> AS (<select>) <core>",
            "WITH t(id, title, token) AS (<select>) <core>",
        ],
        "core" => &[
            "SELECT 1",
            "SELECT <results>",
            "SELECT <results> FROM <from>",
            "SELECT * FROM <from>",
            "SELECT DISTINCT <results> FROM <from> WHERE <expr>",
            "SELECT <results> FROM <from> GROUP BY <expr> HAVING <expr>",
            "SELECT sum(1) OVER w FROM <from> WINDOW w AS (<window>)",
        ],
        "results" => &[
            "<expr>",
            "*",
            "<table>.*",
            "<expr> AS <column>",
            "<results>, <results>",
        ],
        "from" => &[
            "<source>",
            "<source>",
            "<from>, <source>",
            "<from> NATURAL JOIN <source>",
            "<from> LEFT JOIN <source> ON <expr>",
            "<from> FULL JOIN <source> USING (<column>)",
        ],
        "source" => &[
            "<table>",
            "<table> t",
            "main.<table>",
            "temp.<table>",
            "<table>(<expr>)",
            "(<select>)",
            "(<select>) AS <table>",
            "(<from>)",
            "(<from>) t",
            "<table> NOT INDEXED",
        ],
        "window" => &[
            "",
            "PARTITION BY <expr>",
            "ORDER BY <expr>",
            "ROWS <expr> PRECEDING",
        ],
        "expr" => &[
            "1",
            "<literal>",
            "<column>",
            "<column>",
            "<table>.<column>",
            "main.<table>.<column>",
            "(<select>)",
            "EXISTS (<select>)",
            "<expr> IN <table>",
            "<expr> NOT IN main.<table>",
            "<expr> IN <table>(<expr>)",
            "<expr> IN (<select>)",
            "<expr> IN (<expr>, <expr>)",
            "(<expr>, <expr>) IN <table>",
            "<expr> <operator> <expr>",
            "-<expr>",
            "(<expr>)",
            "<expr> BETWEEN <expr> AND <expr>",
            "<expr> LIKE <expr> ESCAPE <expr>",
            "<expr> NOTNULL",
            "<expr> COLLATE nocase",
            "CAST(<expr> AS BLOB)",
            "CASE <expr> WHEN <expr> THEN <expr> ELSE <expr> END",
            "<function>(<expr>)",
            "group_concat(<expr> ORDER BY <expr>)",
            "count(*) FILTER (WHERE <expr>)",
            "max(<expr>) OVER (<window>)",
            "<noise> <expr>",
        ],
        "operator" => &[
            "=",
            "||",
            "OR",
            "IS DISTINCT FROM",
            "MATCH",
            "->>",
            "/",
            "*",
            "-",
        ],
        "function" => &[
            "max",
            "upper",
            "quote",
            "json",
            "optimize",
            "load_extension",
        ],
        "literal" => &[
            "2", "-1", "2000", "NULL", "'oak'", "'a;b'", "'it''s'", "x'00'", "'--'", "?",
        ],
        "noise" => &[
            "/**/", "--\n", "--", "/*", "*/", "/*'*/", "'", "\"", ";", "(", ")", "\\", "\0",
            "\u{feff}",
        ],
        "table" => &[
            "posts",
            "numbers",
            "tenants",
            "tenants",
            "t",
            "t",
            "titles",
            "posts_fts",
            "notes",
            "json_each",
            "sqlite_master",
            "sessions",
            "auth_tokens",
            "logins",
            "report",
            "renamed",
            "login_fts",
            "login_fts_data",
            "login_words",
            "sqlite_stat4",
            "dbstat",
            "pragma_optimize",
        ],
        "column" => &[
            "id",
            "title",
            "token",
            "encrypted_dek",
            "dek_copy",
            "rowid",
            "notes",
            "a;b",
            "it's",
        ],
        _ => unreachable!("the grammar has no symbol {symbol}"),
    }
}

pub(crate) fn query(input: &mut Unstructured<'_>) -> Result<String> {
    expand("statement", 0, input)
}

fn expand(symbol: &str, depth: usize, input: &mut Unstructured<'_>) -> Result<String> {
    let forms = forms(symbol);
    let is_name = matches!(symbol, "table" | "column" | "function");
    if is_name {
        let name = input.choose(forms)?;
        return spell(name, input);
    }
    let mut rest = if depth < MAX_DEPTH {
        *input.choose(forms)?
    } else {
        forms[0]
    };
    let mut text = String::new();
    while let Some((before, tail)) = rest.split_once('<')
        && let Some((inner, after)) = tail.split_once('>')
    {
        text += before;
        text += &expand(inner, depth + 1, input)?;
        rest = after;
    }
    Ok(text + rest)
}

/// One of the ways to write a name.
fn spell(name: &str, input: &mut Unstructured<'_>) -> Result<String> {
    Ok(match input.int_in_range(0..=11)? {
        1 => name.to_uppercase(),
        2 => format!("\"{name}\""),
        3 => format!("'{name}'"),
        4 => format!("[{name}]"),
        5 => format!("`{name}`"),
        6 => format!("\u{feff}{name}"),
        _ => name.to_owned(),
    })
}
