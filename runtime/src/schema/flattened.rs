//! Closes the objects into which an enum is flattened, so that a misspelt key is refused.
//!
//! Such an object's keys are spread over its own properties and the branches of its choices, and no
//! one of those can forbid the others' keys. So it is checked as a choice between whole objects.
//! Clients are shown the schema as it was, since this one repeats the shared fields.

use serde_json::{Value, json};

use super::portable::any_value;

const CHILDREN: [&str; 2] = ["items", "additionalProperties"];
const COLLECTIONS: [&str; 5] = ["properties", "$defs", "prefixItems", "anyOf", "allOf"];

pub(crate) fn close(schema: &mut Value) {
    let has_choices = schema.get("anyOf").or(schema.get("allOf")).is_some();
    if has_choices && schema["type"] == "object" {
        // References point to these from the root, so they stay there.
        let definitions = schema
            .as_object_mut()
            .and_then(|it| it.shift_remove("$defs"));
        let whole = variants(schema).into_iter().map(|mut variant| {
            if variant.get("additionalProperties").is_none() && variant.get("$ref").is_none() {
                variant["additionalProperties"] = false.into();
            }
            variant
        });
        *schema = json!({"anyOf": Value::from_iter(whole)});
        if let Some(definitions) = definitions {
            schema["$defs"] = definitions;
        }
    }
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match value {
            _ if CHILDREN.contains(&keyword.as_str()) => close(value),
            _ if !COLLECTIONS.contains(&keyword.as_str()) => {}
            Value::Array(members) => members.iter_mut().for_each(close),
            Value::Object(members) => members.values_mut().for_each(close),
            _ => {}
        }
    }
}

/// One schema for each way to take a branch of every choice.
fn variants(schema: &Value) -> Vec<Value> {
    // This is how a flattened `Option` says `None`.
    if schema["anyOf"] == any_value()["anyOf"] {
        return vec![json!({})];
    }
    let mut own = schema.as_object().cloned().unwrap_or_default();
    let members = |list: Option<Value>| list.and_then(|list| list.as_array().cloned());
    let parts = members(own.shift_remove("allOf")).unwrap_or_default();
    let branches = members(own.shift_remove("anyOf"));
    let choice = branches.map(|branches| branches.iter().flat_map(variants).collect());
    // A flattened map takes the remaining keys.
    if let Some(rest) = own.shift_remove("unevaluatedProperties") {
        own.insert("additionalProperties".to_owned(), rest);
    }
    let choices = parts.iter().map(variants).chain(choice);
    choices.fold(vec![own.into()], |so_far, choice: Vec<Value>| {
        let pairs = so_far
            .iter()
            .flat_map(|one| choice.iter().map(move |other| (one, other)));
        pairs.map(|(one, other)| merged(one, other)).collect()
    })
}

fn merged(one: &Value, other: &Value) -> Value {
    let mut both = one.clone();
    for (keyword, value) in other.as_object().into_iter().flatten() {
        match (keyword.as_str(), &mut both[keyword], value.clone()) {
            ("properties", Value::Object(all), Value::Object(more)) => all.extend(more),
            ("required", Value::Array(all), Value::Array(more)) => all.extend(more),
            (_, place @ (Value::Null | Value::Bool(false)), value) => *place = value,
            _ => {}
        }
    }
    both
}
