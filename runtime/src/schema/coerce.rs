//! Mends the ways in which real clients misspell a value, where the schema leaves no doubt.

use serde_json::Value;

use crate::JsonObject;

/// As deep as the JSON parser goes. JSON inside strings could otherwise nest without end.
const MAX_DEPTH: usize = 128;
/// Bounds the work on a provider's schema whose references go round in a circle.
const MAX_ALTERNATIVES: usize = 256;
/// Beyond this a float no longer says which integer was meant.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// Reads `"5"`, `5.0`, `"true"` and JSON inside a string as what the schema asks for, and removes a
/// `null` that the schema excludes.
pub(crate) fn coerce(value: &mut Value, schema: &Value) {
    Coercion { root: schema }.apply(value, schema, 0);
}

struct Coercion<'a> {
    root: &'a Value,
}

impl<'a> Coercion<'a> {
    fn apply(&self, value: &mut Value, schema: &'a Value, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        if let Value::String(text) = value
            && !self.admits(schema, "string")
            && let Ok(parsed) = serde_json::from_str::<Value>(text)
            && !parsed.is_string()
        {
            *value = parsed;
        }
        match value {
            Value::Number(number) if number.is_f64() && !self.admits(schema, "number") => {
                let whole = |float: &f64| float.fract() == 0.0 && float.abs() <= MAX_EXACT_INTEGER;
                if let Some(float) = number.as_f64().filter(whole) {
                    *number = (float as i64).into();
                }
            }
            Value::Array(items) => {
                let Some(schema) = only(self.of_type(schema, "array")) else {
                    return;
                };
                for (index, item) in items.iter_mut().enumerate() {
                    let item_schema = schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
                    self.apply(item, item_schema, depth + 1);
                }
            }
            Value::Object(fields) => {
                let objects = self.of_type(schema, "object");
                let Some(schema) = only(objects.filter(|each| tag_fits(each, fields))) else {
                    return;
                };
                let properties = keyword(schema, "properties");
                fields.retain(|name, field| {
                    let declared = properties.get(name);
                    let field_schema = declared.unwrap_or_else(|| &schema["additionalProperties"]);
                    self.apply(field, field_schema, depth + 1);
                    !field.is_null() || self.admits(field_schema, "null")
                });
            }
            _ => {}
        }
    }

    fn admits(&self, schema: &'a Value, name: &str) -> bool {
        self.of_type(schema, name).next().is_some()
    }

    fn of_type(&self, schema: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
        self.alternatives(schema)
            .filter(move |each| has_type(each, name))
    }

    /// The plain schemas that `schema` is a choice between, through references and nested choices.
    fn alternatives(&self, schema: &'a Value) -> impl Iterator<Item = &'a Value> {
        let mut first = Some(schema);
        let mut pending = Vec::new();
        let steps = std::iter::from_fn(move || {
            let schema = first.take().or_else(|| pending.pop())?;
            if !keyword(schema, "type").is_null() {
                return Some(Some(schema));
            }
            let target = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
            if let Some(target) = target.and_then(|pointer| self.root.pointer(pointer)) {
                pending.push(target);
            } else if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array())
            {
                pending.extend(branches);
            } else {
                return Some(Some(schema));
            }
            Some(None)
        });
        steps.take(MAX_ALTERNATIVES).flatten()
    }
}

/// Among several alternatives there is no telling which was meant.
fn only<'a>(mut alternatives: impl Iterator<Item = &'a Value>) -> Option<&'a Value> {
    alternatives
        .next()
        .filter(|_| alternatives.next().is_none())
}

/// Whether the object could be this variant of a tagged enum.
fn tag_fits(variant: &Value, fields: &JsonObject) -> bool {
    let mut properties = keyword(variant, "properties")
        .as_object()
        .into_iter()
        .flatten();
    properties.all(|(name, property)| {
        match keyword(property, "enum").as_array().map(Vec::as_slice) {
            Some([tag @ Value::String(_)]) => {
                let given = fields.get(name).filter(|given| given.is_string());
                given.is_none_or(|given| given == tag)
            }
            _ => true,
        }
    })
}

/// A schema that names no type admits them all.
fn has_type(schema: &Value, name: &str) -> bool {
    match keyword(schema, "type") {
        Value::String(only) => only == name,
        Value::Array(types) => types.iter().any(|each| each == name),
        _ => true,
    }
}

/// `schema[name]`, but a schema has so few keywords that a search is quicker than a hash.
fn keyword<'a>(schema: &'a Value, name: &str) -> &'a Value {
    let mut keywords = schema.as_object().into_iter().flatten();
    let found = keywords.find(|(keyword, _)| *keyword == name);
    found.map_or(&Value::Null, |(_, value)| value)
}
