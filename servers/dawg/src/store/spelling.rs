//! Tells a misspelt key from one that belongs to another program, which is kept.

use grove_mcp::{JsonObject, Value};

/// A JSON pointer to an object or a list of objects, and the keys there, separated by spaces.
pub(crate) type Keys = &'static [(&'static str, &'static str)];

/// A key of this length may have two slips, and a shorter one only one.
const LONG_KEY: usize = 8;

/// Names the first near miss. JSON that cannot be parsed has none.
pub(super) fn problem(text: &str, keys: Keys) -> Option<String> {
    if keys.is_empty() {
        return None;
    }
    let whole: Value = serde_json::from_str(text).ok()?;
    keys.iter().find_map(|(pointer, known)| {
        let objects = match whole.pointer(pointer)? {
            Value::Array(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        let mut objects = objects.iter().filter_map(Value::as_object);
        objects.find_map(|object| near_miss(object, known))
    })
}

fn near_miss(object: &JsonObject, known: &str) -> Option<String> {
    let plain = |key: &str| key.to_lowercase().replace(['_', '-', ' '], "");
    let known = Vec::from_iter(known.split_whitespace());
    // JSON has no comments, so people switch a key off by putting a mark before it.
    let is_off = |key: &str| key.starts_with(['_', '/', '#', '$']);
    let mut unknown = object
        .keys()
        .filter(|it| !known.contains(&it.as_str()) && !is_off(it));
    unknown.find_map(|key| {
        let distances = known
            .iter()
            .map(|it| (strsim::osa_distance(&plain(key), &plain(it)), it));
        let (slips, meant) = distances.min()?;
        let allowed = if meant.len() < LONG_KEY { 1 } else { 2 };
        (slips <= allowed).then(|| format!("`{key}` is no setting. Write `{meant}`"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_near_miss_is_a_problem() {
        let keys = &[("", "baseBranch ports"), ("/steps", "enabled")];
        for (text, meant) in [
            (r#"{"basebranch": 1}"#, Some("baseBranch")),
            (r#"{"base_brnach": 1, "baseBranch": 1}"#, Some("baseBranch")),
            (r#"{"steps": [{}, {"enable": 1}]}"#, Some("enabled")),
            (r#"{"_baseBranch": 1, "colour": 1, "hosts": 1}"#, None),
            (r#"{"baseBranch": 1, "steps": 1}"#, None),
        ] {
            let problem = super::problem(text, keys);
            assert_eq!(problem.as_ref().and_then(|it| it.split('`').nth(3)), meant);
        }
    }
}
