//! Prompts, resources and their completions. Each runs through the pipeline like a read tool.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::entry::{Entry, Handler};
use super::template::Template;
use super::{Server, Target};
use crate::error::Kind;
use crate::tool::definition::Definition;
use crate::tool::inject::State;
use crate::{Caller, Content, Context, Error, JsonObject, PermissionFilter, Result};

const MAX_URI_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Library {
    prompts: Vec<Item>,
    resources: Vec<Resource>,
}

struct Item {
    name: String,
    entry: Arc<Entry>,
    /// By the argument that each completes.
    completers: HashMap<&'static str, Arc<Entry>>,
}

struct Resource {
    item: Item,
    template: Template,
    mime_type: Option<&'static str>,
}

impl Library {
    pub(super) fn add_prompt(&mut self, definition: Definition, state: &State) -> Result<()> {
        let prompt = Item::new("prompt", definition, state)?;
        if self.prompt(&prompt.name).is_some() {
            return Err(Error::assembly(format!(
                "Two prompts are named `{}`",
                prompt.name
            )));
        }
        self.prompts.push(prompt);
        Ok(())
    }

    pub(super) fn add_resource(&mut self, definition: Definition, state: &State) -> Result<()> {
        let uri = definition.uri;
        if self
            .resources
            .iter()
            .any(|other| other.template.text == uri)
        {
            return Err(Error::assembly(format!("Two resources are at `{uri}`")));
        }
        self.resources.push(Resource {
            template: Template::new(uri)?,
            mime_type: definition.mime_type,
            item: Item::new("resource", definition, state)?,
        });
        Ok(())
    }

    pub(crate) fn has_prompts(&self) -> bool {
        !self.prompts.is_empty()
    }

    pub(crate) fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }

    pub(crate) fn prompts(&self, caller: &Caller) -> Vec<Value> {
        let visible = self
            .prompts
            .iter()
            .filter(|prompt| prompt.entry.is_visible_to(caller));
        visible.map(Item::to_prompt).collect()
    }

    pub(crate) fn resources(&self, caller: &Caller, templates: bool) -> Vec<Value> {
        let of_kind = self
            .resources
            .iter()
            .filter(|each| each.template.has_variables() == templates);
        let visible = of_kind.filter(|each| each.item.entry.is_visible_to(caller));
        visible.map(Resource::to_json).collect()
    }

    pub(crate) fn may_watch(&self, uri: &str, caller: &Caller) -> bool {
        self.resource(uri)
            .is_some_and(|(resource, _)| resource.item.entry.is_visible_to(caller))
    }

    pub(super) fn entry(&self, target: Target<'_>) -> Option<Arc<Entry>> {
        let item = match target {
            Target::Prompt(name) => self.prompt(name)?,
            Target::Resource(uri) => &self.resource(uri)?.0.item,
            Target::Tool(_) | Target::Completer(_) => return None,
        };
        Some(Arc::clone(&item.entry))
    }

    fn prompt(&self, name: &str) -> Option<&Item> {
        self.prompts.iter().find(|prompt| prompt.name == name)
    }

    /// A fixed address wins over a template, and an earlier template over a later.
    fn resource(&self, uri: &str) -> Option<(&Resource, JsonObject)> {
        let candidates = self.resources.iter().filter(|_| uri.len() <= MAX_URI_BYTES);
        let matching = candidates.filter_map(|each| Some((each, each.template.read(uri)?)));
        matching.min_by_key(|(resource, _)| resource.template.has_variables())
    }
}

impl Server {
    /// The resource's contents, as the protocol writes them.
    pub(crate) async fn read_resource(&self, uri: &str, context: &Context) -> Result<Vec<Value>> {
        let (resource, arguments) = self.library().resource(uri).unzip();
        let output = self
            .call(
                Target::Resource(uri),
                Ok(arguments.unwrap_or_default()),
                context,
            )
            .await?;
        let usual = if output.structured().is_some() {
            "application/json"
        } else {
            "text/plain"
        };
        let mime_type = resource
            .and_then(|resource| resource.mime_type)
            .unwrap_or(usual);
        Ok(output
            .content()
            .iter()
            .map(|block| contents(block, uri, mime_type))
            .collect())
    }

    /// Values for an argument that begins with `typed`: its completer's, or else its enum's.
    pub(crate) async fn complete(
        &self,
        target: Target<'_>,
        argument: &str,
        typed: &str,
        context: &Context,
    ) -> Result<Vec<String>> {
        let library = self.library();
        let item = match target {
            Target::Resource(text) => library
                .resources
                .iter()
                .find(|each| each.template.text == text)
                .map(|each| &each.item),
            _ => library.prompt(target.name()),
        };
        let unknown = || {
            Error::new("unknown_reference", "There is no such prompt or template")
                .of_kind(Kind::BadRequest)
        };
        let item = item
            .filter(|item| item.entry.is_visible_to(context.caller()))
            .ok_or_else(unknown)?;
        let strings = |list: &Value| {
            let values = list.as_array().into_iter().flatten();
            Vec::from_iter(values.filter_map(Value::as_str).map(str::to_owned))
        };

        let Some(completer) = item.completers.get(argument) else {
            let mut choices =
                strings(&item.entry.spec.input_schema["properties"][argument]["enum"]);
            choices.retain(|choice| choice.to_lowercase().starts_with(&typed.to_lowercase()));
            return Ok(choices);
        };
        let arguments = completer
            .parameters()
            .iter()
            .map(|only| (only.name.to_owned(), typed.into()));
        let output = self
            .call(
                Target::Completer(completer),
                Ok(arguments.collect()),
                context,
            )
            .await?;
        Ok(output
            .structured()
            .map(|list| strings(&list["result"]))
            .unwrap_or_default())
    }
}

impl Item {
    fn new(kind: &str, mut definition: Definition, state: &State) -> Result<Self> {
        let completers = definition.take_completers().into_iter();
        let completers =
            completers.map(|(argument, each)| Ok((argument, entry("completion", each, state)?)));
        Ok(Self {
            completers: completers.collect::<Result<_>>()?,
            name: definition.spec.name.clone(),
            entry: entry(kind, definition, state)?,
        })
    }

    fn to_json(&self) -> Value {
        let mut json = json!({"name": self.name, "description": self.entry.spec.description});
        if let Some(title) = &self.entry.spec.title {
            json["title"] = title.as_str().into();
        }
        json
    }

    fn to_prompt(&self) -> Value {
        let schemas = &self.entry.spec.input_schema["properties"];
        let arguments = self.entry.parameters().iter().map(|parameter| {
            let description = &schemas[parameter.name]["description"];
            json!({"name": parameter.name, "description": description, "required": parameter.is_required()})
        });
        let mut prompt = self.to_json();
        prompt["arguments"] = arguments.collect();
        prompt
    }
}

impl Resource {
    fn to_json(&self) -> Value {
        let mut json = self.item.to_json();
        let key = if self.template.has_variables() {
            "uriTemplate"
        } else {
            "uri"
        };
        json[key] = self.template.text.into();
        json["mimeType"] = self.mime_type.into();
        json
    }
}

/// The audit log and error messages know it as `kind:name`, which no tool can be named.
fn entry(kind: &str, mut definition: Definition, state: &State) -> Result<Arc<Entry>> {
    definition.spec.name.insert_str(0, &format!("{kind}:"));
    let (spec, function) = definition.finish_with(state)?;
    Ok(Arc::new(Entry::new(
        spec,
        Handler::Function(function),
        &PermissionFilter::default(),
    )))
}

fn contents(block: &Content, uri: &str, mime_type: &str) -> Value {
    let mut block = block.to_json();
    match block["type"].as_str() {
        Some("resource") => block["resource"].take(),
        Some("image" | "audio") => {
            json!({"uri": uri, "mimeType": block["mimeType"], "blob": block["data"]})
        }
        Some("text") => json!({"uri": uri, "mimeType": mime_type, "text": block["text"]}),
        _ => json!({"uri": uri, "mimeType": "application/json", "text": block.to_string()}),
    }
}
