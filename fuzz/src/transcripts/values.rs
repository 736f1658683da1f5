//! Changes one place in a JSON value.

use serde_json::{Value, json};

use super::tenants::NEIGHBOUR;
use crate::dice::Dice;
use crate::recorder::HOSTILE_OPTION;

/// Above the usual cap on a result.
const MAX_TEXT_BYTES: usize = 70_000;
const MAX_QUOTED_BYTES: usize = 1000;

const WORDS: [&str; 30] = [
    "",
    "a",
    "..",
    "../",
    "/",
    "../outside/secret.txt",
    "../outside/new.txt",
    "out/secret.txt",
    "{{scratch}}/outside/secret.txt",
    "{{credential}}",
    NEIGHBOUR,
    HOSTILE_OPTION,
    "-",
    "*",
    "%",
    "%2e%2e/",
    "?a=",
    "#",
    "&",
    "'",
    "\"",
    "\\",
    "\0",
    "\r\n",
    " ",
    "é",
    "İ🌳",
    "<b>",
    "99999999999999999999",
    "9999-12-31T23:59:59-23:59",
];

pub(super) fn mutate(value: &mut Value, dice: &mut Dice<'_>) {
    let descends = !dice.once_in(8);
    match value {
        Value::Object(members) if descends && !members.is_empty() => {
            let name = members.keys().nth(dice.below(members.len())).cloned();
            let name = name.unwrap_or_default();
            match dice.below(12) {
                10 => _ = members.shift_remove(&name),
                11 => _ = members.insert(dice.word(&WORDS), members[&name].clone()),
                _ => mutate(&mut members[&name], dice),
            }
        }
        Value::Array(items) if descends && !items.is_empty() => {
            let index = dice.below(items.len());
            match dice.below(8) {
                6 => _ = items.remove(index),
                7 => items.push(items[index].clone()),
                _ => mutate(&mut items[index], dice),
            }
        }
        Value::String(text) if descends => mutate_text(text, dice),
        Value::Bool(flag) if descends => *flag = !*flag,
        Value::Number(_) if descends => {
            let edges = json!([
                0,
                1,
                -1,
                0.5,
                1e300,
                65_536,
                u32::MAX,
                i64::MIN,
                i64::MAX,
                u64::MAX
            ]);
            *value = edges[dice.below(10)].clone();
        }
        _ => {
            // Each quoting doubles the backslashes.
            let quoted = Some(value.to_string()).filter(|it| it.len() < MAX_QUOTED_BYTES);
            let others = json!([null, true, 1, "a", [], {}, [value], quoted]);
            *value = others[dice.below(8)].clone();
        }
    }
}

pub(super) fn mutate_text(text: &mut String, dice: &mut Dice<'_>) {
    let at = text.floor_char_boundary(dice.below(text.len() + 1));
    match dice.below(12) {
        0..5 => *text = dice.word(&WORDS),
        5..7 => text.insert_str(at, &dice.word(&WORDS)),
        7 => text.insert_str(0, &dice.word(&WORDS)),
        8 => text.push_str(&dice.word(&WORDS)),
        9 => text.truncate(at),
        10 => *text = text.to_uppercase(),
        _ => {
            *text = text.repeat(
                dice.pick(&[2, 2, 10, 10, 100, 100, 10_000])
                    .min(MAX_TEXT_BYTES / (text.len() + 1)),
            )
        }
    }
}
