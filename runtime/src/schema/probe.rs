//! Asks a type's `Deserialize` what its schema does not say: which names are aliases, and which
//! texts are not in their format.
//!
//! serde stops at its first error. So each question is a small document in which the part in doubt
//! comes first, and the answer is in the error that it draws.

use std::collections::HashMap;

use serde_json::Value;

use super::coerce::coerce;
use super::format;
use super::validate::MAX_PROBLEMS;
use crate::JsonObject;

/// Bounds the work on names that turn out to be no aliases.
const MAX_WRONG_GUESSES: usize = 10_000;
/// No name or tag is longer.
const MAX_NAME_BYTES: usize = 256;
/// Bounds the work on a schema whose references go round in a circle.
const MAX_ALTERNATIVES: usize = 256;

/// What to do on the way through a value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    RenameFields,
    /// Picks a variant that decodes alike, which is good enough to validate and not to run.
    RenameVariants,
    FindBadFormats,
}

/// Puts a value in its place in a question.
type Frame<'a> = &'a dyn Fn(Value) -> Value;

/// Does the task on the argument `name`, and gives the problems that it finds. `schema` is the
/// type's own, and `refusal` gives the error with which the type refuses a value.
pub(crate) fn run(
    task: Task,
    name: &str,
    value: &mut Value,
    schema: &Value,
    refusal: &dyn Fn(&Value) -> Option<String>,
) -> Vec<String> {
    let mut probe = Probe {
        task,
        root: schema,
        refusal,
        aliases: HashMap::new(),
        wrong_guesses: 0,
        problems: Vec::new(),
    };
    probe.visit(value, vec![schema], name, &|value| value);
    probe.problems
}

struct Probe<'a> {
    task: Task,
    root: &'a Value,
    refusal: &'a dyn Fn(&Value) -> Option<String>,
    /// What each alias stood for when it was last met, which is the first guess.
    aliases: HashMap<String, &'a str>,
    wrong_guesses: usize,
    problems: Vec<String>,
}

impl<'a> Probe<'a> {
    fn visit(&mut self, value: &mut Value, schemas: Vec<&'a Value>, place: &str, frame: Frame) {
        if schemas.is_empty() || self.problems.len() >= MAX_PROBLEMS {
            return;
        }
        let schemas = self.alternatives(schemas);
        match (value, self.task) {
            (Value::String(text), Task::RenameVariants) => {
                self.rename_variant(text, &schemas, frame)
            }
            (Value::String(text), Task::FindBadFormats) => {
                self.check_format(text, &schemas, place, frame)
            }
            (Value::Array(items), _) => self.visit_items(items, &schemas, place, frame),
            (Value::Object(fields), _) => self.visit_fields(fields, &schemas, place, frame),
            _ => {}
        }
    }

    fn visit_items(
        &mut self,
        items: &mut [Value],
        schemas: &[&'a Value],
        place: &str,
        frame: Frame,
    ) {
        for index in 0..items.len() {
            let (earlier, rest) = items.split_at_mut(index);
            let in_tuple = |schema: &&'a Value| schema["prefixItems"].get(index);
            let own = schemas
                .iter()
                .filter_map(|it| in_tuple(it).or(it.get("items")));
            // A member of a tuple is known by its position.
            let is_tuple = schemas.iter().any(|it| in_tuple(it).is_some());
            let earlier: &[Value] = if is_tuple { earlier } else { &[] };
            let inner = |item| frame(earlier.iter().cloned().chain([item]).collect());
            self.visit(
                &mut rest[0],
                own.collect(),
                &format!("{place}[{index}]"),
                &inner,
            );
        }
    }

    fn visit_fields(
        &mut self,
        fields: &mut JsonObject,
        schemas: &[&'a Value],
        place: &str,
        frame: Frame,
    ) {
        let properties = schemas.iter().filter_map(|it| it["properties"].as_object());
        let properties = Vec::from_iter(properties.flatten());
        let is_known = |name: &str| properties.iter().any(|(known, _)| *known == name);
        // Scalars come along, since one may be the tag that says which variant the object is.
        let is_short = |value: &Value| match value {
            Value::String(text) => text.len() <= MAX_NAME_BYTES,
            other => !other.is_object() && !other.is_array(),
        };
        let scalars = fields
            .iter()
            .filter(|(name, value)| is_known(name) && is_short(value));
        let scalars = Vec::from_iter(scalars.map(|(name, value)| (name.clone(), value.clone())));
        let object = |mut first: JsonObject| {
            for (name, value) in &scalars {
                first.entry(name).or_insert_with(|| value.clone());
            }
            frame(first.into())
        };

        if self.task == Task::RenameFields {
            let mut absent = properties.clone();
            absent.retain(|(name, _)| !fields.contains_key(*name));
            for (name, value) in std::mem::take(fields) {
                let may_be_alias = !is_known(&name) && name.len() <= MAX_NAME_BYTES;
                let field =
                    may_be_alias.then(|| self.field_for(&name, &value, &mut absent, &object));
                fields.insert(field.flatten().map_or(name, str::to_owned), value);
            }
        }
        for (name, value) in fields
            .iter_mut()
            .filter(|(name, _)| name.len() <= MAX_NAME_BYTES)
        {
            let own = (schemas.iter())
                .filter_map(|it| {
                    it["properties"]
                        .get(name)
                        .or(it.get("additionalProperties"))
                })
                .filter(|it| it.is_object());
            let inner = |value| object(JsonObject::from_iter([(name.clone(), value)]));
            self.visit(value, own.collect(), &format!("{place}.{name}"), &inner);
        }
    }

    /// Takes from `absent` the field that `alias` stands for: given both, serde calls it a duplicate.
    fn field_for(
        &mut self,
        alias: &str,
        value: &Value,
        absent: &mut Vec<(&'a String, &'a Value)>,
        object: &dyn Fn(JsonObject) -> Value,
    ) -> Option<&'a str> {
        let likeliest = self.aliases.get(alias).copied();
        absent.sort_by_key(|(name, _)| Some(name.as_str()) != likeliest);
        let (field, _) = *absent.iter().find(|(field, schema)| {
            if self.wrong_guesses >= MAX_WRONG_GUESSES {
                return false;
            }
            let mut value = value.clone();
            coerce(&mut value, schema);
            let both = [(alias.to_owned(), value), ((*field).clone(), Value::Null)];
            let refusal = (self.refusal)(&object(JsonObject::from_iter(both)));
            let is_right = refusal == Some(format!("duplicate field `{field}`"));
            self.wrong_guesses += usize::from(!is_right);
            is_right
        })?;
        absent.retain(|(name, _)| *name != field);
        self.aliases.insert(alias.to_owned(), field);
        Some(field)
    }

    fn rename_variant(&mut self, text: &mut String, schemas: &[&'a Value], frame: Frame) {
        let names = schemas.iter().flat_map(|schema| {
            let listed = schema["enum"].as_array().into_iter().flatten();
            listed.chain(schema.get("const")).filter_map(Value::as_str)
        });
        let names = Vec::from_iter(names);
        if names.is_empty()
            || names.contains(&text.as_str())
            || self.wrong_guesses >= MAX_WRONG_GUESSES
        {
            return;
        }
        let refusal = |text: &str| (self.refusal)(&frame(text.into()));
        let own = refusal(text);
        // A type that takes any text at all has no aliases, and its schema is what counts.
        let found = names.iter().find(|name| refusal(name) == own);
        match found.filter(|_| refusal("\0") != own) {
            Some(name) => *text = (*name).to_owned(),
            None => self.wrong_guesses += names.len(),
        }
    }

    /// The type decides, since it may take more than the format's standard does.
    fn check_format(&mut self, text: &str, schemas: &[&'a Value], place: &str, frame: Frame) {
        let mut formats = schemas
            .iter()
            .filter_map(|it| format::describe(it["format"].as_str()?));
        let Some((kind, example)) = formats.next() else {
            return;
        };
        let own = (self.refusal)(&frame(text.into()));
        if own.is_some() && own != (self.refusal)(&frame(example.into())) {
            (self.problems).push(format!("`{place}` must be {kind}, as in \"{example}\""));
        }
    }

    /// These schemas, and all that they refer to or choose between.
    fn alternatives(&self, mut all: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(&schema) = all.get(next).filter(|_| next < MAX_ALTERNATIVES) {
            let pointer = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
            all.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
            let branches = ["anyOf", "oneOf", "allOf"].map(|key| schema[key].as_array());
            all.extend(branches.into_iter().flatten().flatten());
            next += 1;
        }
        all
    }
}
