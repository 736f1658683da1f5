//! Turns bytes into arguments that fit a schema, or nearly do. No bytes give the plainest ones.

use arbitrary::Unstructured;
use serde_json::{Value, json};

use crate::JsonObject;

/// Bounds the work on a schema that refers to itself.
const MAX_VALUES: usize = 200;
const MAX_LENGTH: usize = 1 << 16;

/// Text that programs mistake for structure. None of it does harm where it is taken as such.
const AWKWARD: [&str; 32] = [
    "a",
    "",
    " ",
    "0",
    "-1",
    ".",
    "..",
    "/",
    "../a",
    "a/b.txt",
    "-",
    "--help",
    "*",
    "%",
    "%2e%2e%2f",
    "'",
    "\"",
    "\\",
    "' OR '1'='1",
    "$(true)",
    "<b>&amp;",
    "(",
    "[",
    "\0",
    "\r\n",
    "é",
    "İß",
    "🌳",
    "\u{202e}\u{feff}",
    "null",
    "2026-02-30",
    "https://fuzz.invalid/",
];

const EDGES: [i128; 10] = [
    1,
    0,
    -1,
    2,
    100,
    i32::MAX as i128,
    u32::MAX as i128,
    i64::MIN as i128,
    i64::MAX as i128,
    u64::MAX as i128,
];

pub(super) struct Generator<'a> {
    input: Unstructured<'a>,
    examples: &'a [String],
    values: usize,
}

impl<'a> Generator<'a> {
    pub(super) fn new(input: &'a [u8], examples: &'a [String]) -> Self {
        Self {
            input: Unstructured::new(input),
            examples,
            values: 0,
        }
    }

    pub(super) fn arguments(&mut self, schema: &Value) -> JsonObject {
        let mut arguments = self.object(schema, schema);
        if self.once_in(4) {
            self.damage_object(&mut arguments);
        }
        arguments
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.input.choose_index(bound).unwrap_or(0)
    }

    pub(super) fn once_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    fn one_of<'v>(&mut self, choices: &'v Value) -> Option<&'v Value> {
        self.input.choose(choices.as_array()?).ok()
    }

    fn value(&mut self, schema: &Value, root: &Value) -> Value {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Value::Null;
        }
        let target = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
        let branch = (target.and_then(|pointer| root.pointer(pointer)))
            .or_else(|| self.one_of(&schema["anyOf"]))
            .or_else(|| self.one_of(&schema["oneOf"]));
        if let Some(branch) = branch {
            return self.value(branch, root);
        }
        if let Some(fixed) = schema.get("const").or_else(|| self.one_of(&schema["enum"])) {
            return fixed.clone();
        }
        let any = json!(["string", "number", "boolean", "null", "array", "object"]);
        let types = schema.get("type").unwrap_or(&any);
        match self.one_of(types).unwrap_or(types).as_str() {
            Some("string") => self.string(schema).into(),
            Some("number") if self.once_in(3) => self.fraction(schema).into(),
            Some("integer" | "number") => self.integer(schema),
            Some("boolean") => self.once_in(2).into(),
            Some("array") => self.array(schema, root).into(),
            Some("object") => self.object(schema, root).into(),
            _ => Value::Null,
        }
    }

    fn object(&mut self, schema: &Value, root: &Value) -> JsonObject {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut object = JsonObject::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if required.iter().any(|each| each == name) || self.once_in(2) {
                object.insert(name.clone(), self.value(property, root));
            }
        }
        let others = &schema["additionalProperties"];
        if others != false {
            for _ in 0..self.below(3) {
                let (name, value) = (self.text(), self.value(others, root));
                object.entry(name).or_insert(value);
            }
        }
        object
    }

    fn array(&mut self, schema: &Value, root: &Value) -> Vec<Value> {
        let (least, most) = lengths(schema, "minItems", "maxItems");
        let count = (least + self.below(4)).min(most);
        let item = |index| schema["prefixItems"].get(index).unwrap_or(&schema["items"]);
        Vec::from_iter((0..count).map(|index| self.value(item(index), root)))
    }

    fn string(&mut self, schema: &Value) -> String {
        let (least, most) = lengths(schema, "minLength", "maxLength");
        let suggested = (self.one_of(&schema["examples"]).and_then(Value::as_str))
            .or(schema["format"].as_str().and_then(sample_of));
        let text = match suggested {
            Some(text) if !self.once_in(4) => text.to_owned(),
            _ => self.text(),
        };
        let length = match self.below(32) {
            31 => most.min(MAX_LENGTH),
            _ => text.chars().count().max(least).min(most),
        };
        let text = if text.is_empty() { "a" } else { &text };
        text.chars().cycle().take(length).collect()
    }

    fn text(&mut self) -> String {
        let mut text = self.word();
        while text.len() < 200 && self.once_in(4) {
            text += &self.word();
        }
        text
    }

    fn word(&mut self) -> String {
        match self.below(8) {
            0..4 if !self.examples.is_empty() => {
                self.examples[self.below(self.examples.len())].clone()
            }
            0..7 => AWKWARD[self.below(AWKWARD.len())].to_owned(),
            _ => {
                let length = self.below(32).min(self.input.len());
                String::from_utf8_lossy(self.input.bytes(length).unwrap_or_default()).into_owned()
            }
        }
    }

    fn integer(&mut self, schema: &Value) -> Value {
        let number = match self.below(4) {
            0 | 1 => EDGES[self.below(EDGES.len())],
            2 => self.below(256) as i128,
            _ => self.input.arbitrary::<i64>().unwrap_or_default().into(),
        };
        let bound = |name: &str| {
            let bound = schema[name].as_number()?;
            bound.as_i128().or(bound.as_f64().map(|it| it as i128))
        };
        let least = bound("minimum").or(bound("exclusiveMinimum").map(|it| it.saturating_add(1)));
        let most = bound("maximum").or(bound("exclusiveMaximum").map(|it| it.saturating_sub(1)));
        let number = (number.max(least.unwrap_or(number))).min(most.unwrap_or(i128::MAX));
        serde_json::Number::from_i128(number).map_or(Value::Null, Value::Number)
    }

    fn fraction(&mut self, schema: &Value) -> f64 {
        let number = [0.5, -0.5, f64::MIN_POSITIVE, f64::MAX, f64::MIN][self.below(5)];
        let bound = |name: &str| schema[name].as_f64().unwrap_or(f64::NAN);
        number.max(bound("minimum")).min(bound("maximum"))
    }

    /// Makes one mistake of those that models and clients make.
    fn damage_object(&mut self, object: &mut JsonObject) {
        let Some(name) = object.keys().nth(self.below(object.len() + 1)).cloned() else {
            object.insert(self.word(), Value::Null);
            return;
        };
        match self.below(4) {
            0 => _ = object.shift_remove(&name),
            1 => {
                let value = object.shift_remove(&name).unwrap_or_default();
                object.insert(name + "s", value);
            }
            _ => self.damage(&mut object[&name]),
        }
    }

    fn damage(&mut self, value: &mut Value) {
        match (self.below(6), &mut *value) {
            (0 | 1, Value::Object(object)) => self.damage_object(object),
            (0 | 1, Value::Array(items)) if !items.is_empty() => self.damage(&mut items[0]),
            (0 | 1, Value::String(text)) => text.push('a'),
            (step @ (0 | 1), Value::Number(number)) => {
                *value = json!(number.as_f64().map(|it| it + [1.0, -1.0][step]));
            }
            (2, _) => *value = value.to_string().into(),
            (3, _) => *value = json!([value.take()]),
            _ => *value = self.value(&Value::Null, &Value::Null),
        }
    }
}

fn lengths(schema: &Value, least: &str, most: &str) -> (usize, usize) {
    let bound = |name: &str| usize::try_from(schema[name].as_u64()?).ok();
    let least = bound(least).unwrap_or(0).min(MAX_LENGTH);
    (least, bound(most).unwrap_or(usize::MAX))
}

fn sample_of(format: &str) -> Option<&'static str> {
    Some(match format {
        "date" => "2026-01-31",
        "date-time" => "2026-01-31T12:00:00Z",
        "email" => "a@fuzz.invalid",
        "uri" => "https://fuzz.invalid/",
        "uuid" => "00000000-0000-4000-8000-000000000000",
        _ => return None,
    })
}
