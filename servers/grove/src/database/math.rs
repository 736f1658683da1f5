//! SQLite's mathematical functions. D1 has them, and the bundled library is built without.

use std::f64::consts::{LN_2, PI};
use std::sync::LazyLock;

use regex::bytes::Regex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// From here on, adding 1 to a square changes nothing.
const HUGE: f64 = 1e150;

/// These leave an integer as it is.
const ROUNDING: [(&str, Unary); 4] = [
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("floor", f64::floor),
    ("trunc", f64::trunc),
];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", acosh),
    ("asin", f64::asin),
    ("asinh", asinh),
    ("atan", f64::atan),
    ("atanh", |x| x.abs().atanh().copysign(x)),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 4] = [
    ("atan2", f64::atan2),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

/// Each gives NULL for what is not a number or lies outside its domain, as SQLite stores NaN so.
pub(super) fn add_to(connection: &mut Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))?;
    for (name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |call| {
            Ok(match number(call, 0) {
                Value::Real(x) => Value::Real(round(x)),
                other => other,
            })
        })?;
    }
    for (name, function) in UNARY {
        connection
            .create_scalar_function(name, 1, flags, move |call| Ok(real(call, 0).map(function)))?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(real(call, 0)
                .zip(real(call, 1))
                .map(|(x, y)| function(x, y)))
        })?;
    }
    connection.create_scalar_function("log", 2, flags, |call| {
        // SQLite reads this one argument as a cast would.
        let x = real(call, 1).or_else(|| leading_number(call.get_raw(1).as_bytes().ok()?));
        let both = real(call, 0).zip(x);
        Ok(both.map(|(base, x)| positive(x).ln() / positive(base.ln())))
    })
}

/// Rust's own overflows on large numbers, and loses digits near 1.
fn acosh(x: f64) -> f64 {
    let excess = x - 1.0;
    match x {
        ..1.0 => f64::NAN,
        ..2.0 => (excess + (excess * (excess + 2.0)).sqrt()).ln_1p(),
        ..HUGE => x.acosh(),
        _ => x.ln() + LN_2,
    }
}

fn asinh(x: f64) -> f64 {
    match x.abs() {
        ..HUGE => x.asinh(),
        size => (size.ln() + LN_2).copysign(x),
    }
}

fn leading_number(text: &[u8]) -> Option<f64> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\+?[0-9]*\.?[0-9]*(?:[eE][+-]?[0-9]+)?").expect("a valid pattern")
    });
    let number = NUMBER.find(text.trim_ascii())?.as_bytes();
    str::from_utf8(number).ok()?.parse().ok()
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn real(call: &Context<'_>, index: usize) -> Option<f64> {
    match number(call, index) {
        Value::Integer(x) => Some(x as f64),
        Value::Real(x) => Some(x),
        _ => None,
    }
}

/// An argument as an integer, a real or NULL. Text counts if it spells a number.
fn number(call: &Context<'_>, index: usize) -> Value {
    match call.get_raw(index) {
        ValueRef::Integer(x) => Value::Integer(x),
        ValueRef::Real(x) => Value::Real(x),
        // Rust would also read `inf` and `nan`.
        ValueRef::Text(bytes) if bytes.iter().any(u8::is_ascii_digit) => {
            let text = String::from_utf8_lossy(bytes.trim_ascii());
            let integer = text.parse().map(Value::Integer);
            integer.unwrap_or_else(|_| text.parse().map_or(Value::Null, Value::Real))
        }
        _ => Value::Null,
    }
}
