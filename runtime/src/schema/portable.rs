//! Rewrites what schemars produces into the subset that every client accepts.
//!
//! Some clients drop all of a server's tools over one boolean schema, a list of types or a `$ref`.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::JsonObject;

const STANDARD_FORMATS: [&str; 10] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "time",
    "uri",
    "uuid",
];
const COMBINATORS: [&str; 2] = ["anyOf", "allOf"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Input,
    Output,
}

impl Direction {
    pub(crate) fn generator(self) -> SchemaGenerator {
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        match self {
            Self::Input => settings.for_deserialize().into_generator(),
            Self::Output => settings.for_serialize().into_generator(),
        }
    }
}

/// Adds the definitions of recursive types, which cannot be inlined.
pub(crate) fn attach_definitions(
    root: &mut Value,
    mut generator: SchemaGenerator,
    direction: Direction,
) {
    let mut definitions = generator.take_definitions(false);
    if !definitions.is_empty() {
        for definition in definitions.values_mut() {
            rewrite(definition, direction);
        }
        root["$defs"] = definitions.into();
    }
}

pub(crate) fn rewrite(schema: &mut Value, direction: Direction) {
    rewrite_part(schema, direction, true);
}

/// `whole` is false for a branch that describes only some of an object's properties.
fn rewrite_part(schema: &mut Value, direction: Direction, whole: bool) {
    let Value::Object(object) = schema else {
        *schema = any_value();
        return;
    };
    simplify_keywords(object);
    if is_plain(object) {
        return;
    }

    let has_branches = COMBINATORS.iter().any(|key| object.contains_key(*key));
    let shares_properties = object.contains_key("properties") || object.contains_key("allOf");
    for branch in members(object, &COMBINATORS) {
        rewrite_part(branch, direction, whole && !shares_properties);
    }
    rewrite_children(object, direction);
    merge_named_strings(object);

    // Closed, so that a misspelt field is refused and not silently ignored.
    if direction == Direction::Input && whole && !has_branches && object.contains_key("properties")
    {
        object.entry("additionalProperties").or_insert(false.into());
    }
    complete_containers(object);
    split_types(object);

    let typed = ["type", "$ref", "enum", "anyOf", "allOf"];
    if !typed.iter().any(|key| object.contains_key(*key)) {
        object.insert("anyOf".to_owned(), any_value()["anyOf"].take());
    }
}

/// Whether there is nothing to rewrite. Most schemas are so, and to skip them shortens the start.
fn is_plain(object: &JsonObject) -> bool {
    let is_left_alone = |keyword: &String| {
        matches!(
            keyword.as_str(),
            "type" | "description" | "minimum" | "maximum"
        )
    };
    let type_name = || object.get("type").and_then(Value::as_str);
    object.keys().all(is_left_alone) && type_name().is_some_and(|name| name != "object")
}

fn simplify_keywords(object: &mut JsonObject) {
    object.retain(|keyword, value| match keyword.as_str() {
        "format" => STANDARD_FORMATS.iter().any(|format| value == format),
        "default" => !value.is_null(),
        _ => true,
    });
    if let Some(value) = object.shift_remove("const") {
        object.insert("enum".to_owned(), json!([value]));
    }
    if !object.contains_key("anyOf")
        && let Some(branches) = object.shift_remove("oneOf")
    {
        object.insert("anyOf".to_owned(), branches);
    }
}

fn rewrite_children(object: &mut JsonObject, direction: Direction) {
    let required = object
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    if let Some(Value::Object(properties)) = object.get_mut("properties") {
        for (name, property) in properties {
            let mark = property
                .as_object_mut()
                .and_then(|it| it.shift_remove("nullable"));
            let keeps_null = mark.is_some() || required.iter().any(|each| each == name);
            if direction == Direction::Input && !keeps_null {
                drop_null(property);
            }
            rewrite(property, direction);
        }
    }
    for item in members(object, &["prefixItems"]) {
        rewrite(item, direction);
    }
    if let Some(items) = object.get_mut("items") {
        rewrite(items, direction);
    }
    if let Some(values @ Value::Object(_)) = object.get_mut("additionalProperties") {
        rewrite(values, direction);
    }
}

/// Some clients insist on `properties` for an object and `items` for an array.
fn complete_containers(object: &mut JsonObject) {
    if has_type(object, "object") {
        object.entry("properties").or_insert_with(|| json!({}));
    }
    if let Some(tuple) = object.get("prefixItems") {
        let items = json!({"anyOf": tuple});
        object.entry("items").or_insert(items);
    }
}

/// An enum whose variants have doc comments comes as a choice of one-value schemas.
fn merge_named_strings(object: &mut JsonObject) {
    let Some(Value::Array(branches)) = object.get("anyOf") else {
        return;
    };
    if !branches
        .iter()
        .all(|each| each["type"] == "string" && each["enum"].is_array())
    {
        return;
    }
    let names = branches.iter().filter_map(|each| each["enum"].as_array());
    let names = Value::from_iter(names.flatten().cloned());
    let own = object.get("description").and_then(Value::as_str);
    let meanings = branches.iter().filter_map(|each| {
        Some(format!(
            "{}: {}",
            each["enum"][0],
            each["description"].as_str()?
        ))
    });
    let description = Vec::from_iter(own.map(str::to_owned).into_iter().chain(meanings)).join("\n");

    object.shift_remove("anyOf");
    object.insert("type".to_owned(), "string".into());
    object.insert("enum".to_owned(), names);
    if !description.is_empty() {
        object.insert("description".to_owned(), description.into());
    }
}

/// Turns a list of types into a choice between schemas of one type each.
fn split_types(object: &mut JsonObject) {
    let Some(Value::Array(types)) = object.get("type").cloned() else {
        return;
    };
    let description = object.shift_remove("description");
    let mut shared = Value::from(std::mem::take(object));
    drop_null(&mut shared);
    let branches = types.into_iter().map(|name| {
        let mut branch = if name == "null" {
            json!({})
        } else {
            shared.clone()
        };
        branch["type"] = name;
        branch
    });
    object.extend(description.map(|text| ("description".to_owned(), text)));
    object.insert("anyOf".to_owned(), branches.collect());
}

/// Makes the schema of an `Option<T>` that of a `T`. A null argument then counts as absent.
pub(crate) fn drop_null(schema: &mut Value) {
    let Value::Object(object) = schema else {
        return;
    };
    if let Some(Value::Array(values)) = object.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = object.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_mut_slice() {
            let only = only.take();
            object.insert("type".to_owned(), only);
        }
    }
    if let Some(Value::Array(branches)) = object.get_mut("anyOf") {
        branches.retain(|branch| branch["type"] != "null");
        if let [Value::Object(only)] = branches.as_mut_slice() {
            let only = std::mem::take(only);
            object.shift_remove("anyOf");
            for (keyword, value) in only {
                object.entry(keyword).or_insert(value);
            }
        }
    }
}

/// Any JSON value. Given an empty schema, some clients send everything as a string.
pub(super) fn any_value() -> Value {
    let mut types =
        Vec::from(["string", "number", "boolean", "null"].map(|name| json!({"type": name})));
    types.push(json!({"type": "object", "properties": {}, "additionalProperties": true}));
    let mut items = types.clone();
    items.push(json!({"type": "array"}));
    types.push(json!({"type": "array", "items": {"anyOf": items}}));
    json!({"anyOf": types})
}

fn has_type(object: &JsonObject, name: &str) -> bool {
    match object.get("type") {
        Some(Value::Array(types)) => types.iter().any(|each| each == name),
        only => only.is_some_and(|only| only == name),
    }
}

/// The schemas in the lists under these keywords.
fn members<'a>(
    object: &'a mut JsonObject,
    keywords: &'a [&str],
) -> impl Iterator<Item = &'a mut Value> {
    let lists = object
        .iter_mut()
        .filter(|(keyword, _)| keywords.contains(&keyword.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}
