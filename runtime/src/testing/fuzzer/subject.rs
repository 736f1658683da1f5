//! What the fuzzer can call: tools, prompts, resources, their completions and their lists.

use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::CALL_DEADLINE;
use crate::server::Entry;
use crate::testing::generator::Generator;
use crate::{JsonObject, TestClient};

const MAX_PAGES: usize = 20;

#[derive(Clone)]
pub(super) struct Subject {
    /// The name that it is listed under, by which it is skipped.
    pub(super) name: String,
    pub(super) kind: SubjectKind,
    /// The schema of its arguments, unless it is a tool.
    schema: Value,
}

#[derive(Clone)]
pub(super) enum SubjectKind {
    Tool(Arc<Entry>),
    Prompt,
    /// A template, or an address with no variables.
    Resource(String),
    Completion {
        reference: Value,
        argument: String,
    },
    /// The name is its method.
    List,
}

impl Subject {
    /// Every tool, denied ones too, and whatever else the client's caller finds in the lists.
    pub(super) async fn all(client: &TestClient) -> Vec<Self> {
        let entries = client.server.entries().await.into_iter();
        let mut subjects = Vec::from_iter(entries.map(|entry| {
            let name = entry.spec.name().to_owned();
            Self::new(&name, SubjectKind::Tool(entry), Value::Null)
        }));
        let (prompts, resources) = (client.server.has_prompts(), client.server.has_resources());
        let lists = [
            (prompts, "prompts/list", "prompts"),
            (resources, "resources/list", "resources"),
            (resources, "resources/templates/list", "resourceTemplates"),
        ];
        for (_, method, key) in lists.into_iter().filter(|(is_offered, ..)| *is_offered) {
            subjects.push(Self::new(method, SubjectKind::List, Value::Null));
            let items = listed(client, method, key).await;
            subjects.extend(items.iter().flat_map(Self::with_completions));
        }
        subjects
    }

    fn new(name: &str, kind: SubjectKind, schema: Value) -> Self {
        let name = name.to_owned();
        Self { name, kind, schema }
    }

    fn with_completions(item: &Value) -> Vec<Self> {
        let name = item["name"].as_str().unwrap_or_default();
        let (kind, reference, arguments) = match (&item["uri"], &item["uriTemplate"]) {
            (Value::String(uri), _) => (SubjectKind::Resource(uri.clone()), Value::Null, vec![]),
            (_, Value::String(template)) => {
                let expressions = template.split(['{', '}']).skip(1).step_by(2);
                let names = expressions.flat_map(|it| variables(it).1);
                let reference = json!({"type": "ref/resource", "uri": template});
                let arguments = Vec::from_iter(names.map(|name| (name, true)));
                (
                    SubjectKind::Resource(template.clone()),
                    reference,
                    arguments,
                )
            }
            _ => {
                let arguments = item["arguments"].as_array().into_iter().flatten();
                let arguments =
                    arguments.filter_map(|it| Some((it["name"].as_str()?, it["required"] == true)));
                let reference = json!({"type": "ref/prompt", "name": name});
                (SubjectKind::Prompt, reference, arguments.collect())
            }
        };
        let completions = arguments.iter().map(|&(argument, _)| {
            let (reference, argument) = (reference.clone(), argument.to_owned());
            let kind = SubjectKind::Completion {
                reference,
                argument,
            };
            Self::new(name, kind, object_of(&[("value", true)]))
        });
        let itself = Self::new(name, kind, object_of(&arguments));
        Vec::from_iter([itself].into_iter().chain(completions))
    }

    /// Has the completions suggest values, since a list gives no types and an enum takes no others.
    pub(super) async fn add_suggestions(subjects: &mut [Self], client: &TestClient) {
        let mut owner = 0;
        for index in 0..subjects.len() {
            let SubjectKind::Completion { argument, .. } = subjects[index].kind.clone() else {
                owner = index;
                continue;
            };
            let (method, params) = subjects[index].request(JsonObject::new());
            let mut result = ask(client, method, params).await;
            let values = result.pointer_mut("/completion/values").map(Value::take);
            if let Some(values) = values.filter(|values| values.get(0).is_some()) {
                let schema = &mut subjects[owner].schema["properties"][&argument];
                *schema = json!({"anyOf": [{"enum": values}, schema.take()]});
            }
        }
    }

    /// What a finding calls it.
    pub(super) fn label(&self) -> String {
        let name = &self.name;
        match &self.kind {
            SubjectKind::Tool(_) | SubjectKind::List => name.clone(),
            SubjectKind::Prompt => format!("prompt:{name}"),
            SubjectKind::Resource(_) => format!("resource:{name}"),
            SubjectKind::Completion { argument, .. } => format!("completion:{name}:{argument}"),
        }
    }

    pub(super) fn tool(&self) -> Option<&Entry> {
        match &self.kind {
            SubjectKind::Tool(entry) => Some(entry),
            _ => None,
        }
    }

    /// Whether one call says all, as for a list or a fixed address. There may be thousands of those.
    pub(super) fn is_constant(&self) -> bool {
        match &self.kind {
            SubjectKind::Resource(template) => !template.contains('{'),
            kind => matches!(kind, SubjectKind::List),
        }
    }

    pub(super) fn arguments(&self, generator: &mut Generator<'_>) -> JsonObject {
        match self.tool() {
            Some(entry) => generator.arguments(&entry.spec.input_schema),
            None if self.is_constant() => JsonObject::new(),
            // The protocol has only strings for these.
            None => (generator.arguments(&self.schema).into_iter())
                .map(|(name, value)| match value {
                    Value::String(_) => (name, value),
                    other => (name, other.to_string().into()),
                })
                .collect(),
        }
    }

    /// The method and the parameters of a call with these arguments.
    pub(super) fn request(&self, arguments: JsonObject) -> (&str, Value) {
        let named = || json!({"name": self.name, "arguments": arguments});
        match &self.kind {
            SubjectKind::Tool(_) => ("tools/call", named()),
            SubjectKind::Prompt => ("prompts/get", named()),
            SubjectKind::Resource(template) => {
                let uri = expand(template, &arguments);
                ("resources/read", json!({"uri": uri}))
            }
            SubjectKind::Completion {
                reference,
                argument,
            } => {
                let typed = arguments.get("value").and_then(Value::as_str);
                let argument = json!({"name": argument, "value": typed.unwrap_or_default()});
                let params = json!({"ref": reference, "argument": argument});
                ("completion/complete", params)
            }
            SubjectKind::List => (&self.name, json!({})),
        }
    }
}

/// The items of a list. If it fails, the call to the list itself shows why.
pub(super) async fn listed(client: &TestClient, method: &str, key: &str) -> Vec<Value> {
    let (mut items, mut params) = (Vec::new(), json!({}));
    for _ in 0..MAX_PAGES {
        let page = ask(client, method, params).await;
        items.extend(page[key].as_array().into_iter().flatten().cloned());
        match &page["nextCursor"] {
            Value::Null => break,
            cursor => params = json!({"cursor": cursor}),
        }
    }
    items
}

async fn ask(client: &TestClient, method: &str, params: Value) -> Value {
    let result = tokio::time::timeout(CALL_DEADLINE, client.request(method, params)).await;
    result.ok().and_then(Result::ok).unwrap_or_default()
}

/// The schema of arguments that are known only by name, and by whether they are required.
fn object_of(arguments: &[(&str, bool)]) -> Value {
    let untyped = json!({"type": ["string", "string", "string", "integer", "number", "boolean"]});
    let properties = arguments.iter().map(|&(name, _)| (name, untyped.clone()));
    let required = arguments.iter().filter(|it| it.1).map(|it| it.0);
    json!({
        "properties": Value::from_iter(properties),
        "required": Value::from_iter(required),
        "additionalProperties": false,
    })
}

/// The operator of an RFC 6570 expression, and its variables' names.
fn variables(expression: &str) -> (&str, impl Iterator<Item = &str>) {
    let names = expression.trim_start_matches(['+', '#', '.', '/', ';', '?', '&']);
    let operator = &expression[..expression.len() - names.len()];
    let names = names.split(',');
    (operator, names.filter_map(|it| it.split(['*', ':']).next()))
}

fn expand(template: &str, arguments: &JsonObject) -> String {
    let mut uri = String::new();
    for (index, part) in template.split(['{', '}']).enumerate() {
        if index % 2 == 0 {
            uri += part;
            continue;
        }
        let (operator, names) = variables(part);
        let (mut before, separator) = match operator {
            "" | "+" => ("", ","),
            "#" => ("#", ","),
            "?" => ("?", "&"),
            other => (other, other),
        };
        for (name, value) in names.filter_map(|it| Some((it, arguments.get(it)?.as_str()?))) {
            uri += std::mem::replace(&mut before, separator);
            if matches!(operator, "?" | "&" | ";") {
                uri.extend([name, "="]);
            }
            uri.extend(utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
    }
    uri
}
