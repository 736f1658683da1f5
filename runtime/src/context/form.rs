//! The schema of a form: one flat object, which is all that clients can show.

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::schema::portable::{self, Direction};
use crate::{Error, Result};

const FORMATS: [&str; 4] = ["date", "date-time", "email", "uri"];

pub(super) fn schema_of<T: JsonSchema>() -> Result<Value> {
    let mut schema = T::json_schema(&mut Direction::Input.generator()).to_value();
    portable::rewrite(&mut schema, Direction::Input);
    let unfit = |problem: &str| {
        let message = format!("`{}` cannot be a form: {problem}", T::schema_name());
        Error::new("invalid_form", message)
    };

    let fields = schema["properties"].as_object_mut();
    for (name, field) in fields.ok_or_else(|| unfit("it is not a struct"))? {
        let is_simple = match field["type"].as_str() {
            Some("string" | "integer" | "number" | "boolean") => true,
            Some("array") => field["items"]["enum"].is_array(),
            _ => false,
        };
        let field = field.as_object_mut().filter(|_| is_simple);
        let field =
            field.ok_or_else(|| unfit(&format!("`{name}` is no text, number, flag or choice")))?;
        field.retain(|keyword, value| {
            keyword != "format" || FORMATS.iter().any(|known| value == known)
        });
    }
    let mut form = json!({"type": "object", "properties": schema["properties"].take()});
    if let Some(required) = schema.get_mut("required") {
        form["required"] = required.take();
    }
    Ok(form)
}
