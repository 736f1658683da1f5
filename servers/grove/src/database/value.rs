//! SQL values as JSON that any client reads without loss.

use base64::prelude::{BASE64_STANDARD, Engine};
use grove_mcp::{Value, json};
use rusqlite::types::ValueRef;

use super::Row;

/// JavaScript rounds integers beyond this.
pub(crate) const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub(super) fn from_sqlite(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => integer(number),
        ValueRef::Real(f64::INFINITY) => "Infinity".into(),
        ValueRef::Real(f64::NEG_INFINITY) => "-Infinity".into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => str::from_utf8(bytes).map_or_else(|_| blob(bytes), Value::from),
        ValueRef::Blob(bytes) => blob(bytes),
    }
}

/// D1 is JavaScript too. If it may have rounded one of `rows`, this asks for such integers as text.
pub(super) fn exact_query(sql: &str, rows: &[Row]) -> Option<String> {
    let is_huge =
        |value: &Value| (value.as_f64()).is_some_and(|x| x.abs() > MAX_SAFE_INTEGER as f64);
    rows.iter().flat_map(Row::values).find(|it| is_huge(it))?;
    let column = |label: &String| {
        // SQLite would take an unknown name in double quotes as a string.
        let name = format!("`{}`", label.replace('`', "``"));
        format!(
            "CASE WHEN typeof({name}) = 'integer' \
             AND {name} NOT BETWEEN -{MAX_SAFE_INTEGER} AND {MAX_SAFE_INTEGER} \
             THEN CAST({name} AS TEXT) ELSE {name} END AS {name}"
        )
    };
    let columns = Vec::from_iter(rows.first()?.keys().map(column)).join(", ");
    Some(format!("SELECT {columns} FROM ({sql})"))
}

/// D1 sends a blob as an array of its bytes.
pub(super) fn from_d1(value: Value) -> Value {
    let byte = |item: &Value| u8::try_from(item.as_u64()?).ok();
    let bytes: Option<Vec<u8>> = value
        .as_array()
        .and_then(|it| it.iter().map(byte).collect());
    bytes.map_or(value, |bytes| blob(&bytes))
}

fn integer(number: i64) -> Value {
    if number.unsigned_abs() <= MAX_SAFE_INTEGER {
        number.into()
    } else {
        number.to_string().into()
    }
}

fn blob(bytes: &[u8]) -> Value {
    json!({"type": "blob", "base64": BASE64_STANDARD.encode(bytes)})
}
