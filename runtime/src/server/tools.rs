//! Finds tools by name: the server's functions, those added at run time, and its providers'.

mod source;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};

use self::source::Source;
pub(super) use self::source::{MAX_NAMESPACE_LEN, Origin, SourceSpec};
use super::Entry;
use crate::function::definition::Definition;
use crate::function::inject::State;
use crate::schema::validate::{Validator, nearest};
use crate::{Changes, Context, Error, PermissionFilter, Registry, Result, ToolSpec};

/// Where two tools have one name, the earlier of these wins.
pub(super) struct Tools {
    alias_prefix: Option<&'static str>,
    functions: ToolTable,
    registry: Registry,
    sources: Vec<Source>,
}

#[derive(Default)]
pub(super) struct ToolTable {
    in_order: Vec<Arc<Entry>>,
    by_name: HashMap<String, Arc<Entry>>,
}

impl Tools {
    pub(super) fn assemble(
        (definitions, state): (Vec<Definition>, &State),
        registry: Registry,
        specs: Vec<SourceSpec>,
        (permissions, changes): (&PermissionFilter, &Changes),
    ) -> Result<Self> {
        let mut functions = ToolTable::default();
        for definition in definitions {
            functions.add(entry_of(
                definition,
                Validator::for_derived_schema(),
                state,
                permissions,
            )?)?;
        }
        registry.install(permissions, functions.by_name.keys().cloned().collect())?;
        let mut sources = Vec::<Source>::new();
        for spec in specs {
            let source = Source::new(spec, permissions.clone(), changes.clone());
            let prefix = source.prefix();
            if !prefix.is_empty() && sources.iter().any(|other| other.prefix() == prefix) {
                return Err(Error::assembly(format!(
                    "Two providers name their tools `{prefix}…`"
                )));
            }
            sources.push(source);
        }
        let tools = Self {
            alias_prefix: permissions.alias_prefix,
            functions,
            registry,
            sources,
        };
        permissions
            .named_tools()
            .try_for_each(|name| tools.check_exists(name))?;
        Ok(tools)
    }

    /// A rule for a misspelt name would leave the tool that was meant under its tier's.
    fn check_exists(&self, name: &str) -> Result<()> {
        let unaliased = self
            .alias_prefix
            .and_then(|prefix| name.strip_prefix(prefix));
        if !self.cannot_have(name) || unaliased.is_some_and(|name| !self.cannot_have(name)) {
            return Ok(());
        }
        let known = self.functions.by_name.keys().map(String::as_str);
        let guess = nearest(name, known.chain(["read", "write", "dangerous"]));
        let error = Error::assembly(format!(
            "A rule is set for `{name}`, which is no tier or tool"
        ));
        Err(guess.into_iter().fold(error, |error, guess| {
            error.with_hint(format!("Did you mean `{guess}`?"))
        }))
    }

    fn cannot_have(&self, name: &str) -> bool {
        self.functions.get(name).is_none()
            && !self.registry.is_in_use()
            && self.sources.iter().all(|source| source.cannot_have(name))
    }

    pub(super) async fn find(&self, name: &str) -> Option<Arc<Entry>> {
        match self.find_listed(name).await {
            None => {
                self.find_listed(name.strip_prefix(self.alias_prefix?)?)
                    .await
            }
            found => found,
        }
    }

    /// Waits only for the providers that could have a tool of this name.
    async fn find_listed(&self, name: &str) -> Option<Arc<Entry>> {
        if let Some(entry) = self.functions.get(name).or_else(|| self.registry.get(name)) {
            return Some(entry);
        }
        for source in self
            .sources
            .iter()
            .filter(|it| name.starts_with(it.prefix()))
        {
            if let Some(entry) = source.table().await.get(name) {
                return Some(entry);
            }
        }
        None
    }

    pub(super) async fn close(&self) {
        join_all(self.sources.iter().map(Source::close)).await;
    }

    pub(super) async fn entries(&self) -> Vec<Arc<Entry>> {
        let (added, provided) = (
            self.registry.entries(),
            join_all(self.sources.iter().map(Source::table)).await,
        );
        let provided = provided.iter().flat_map(|table| table.entries());
        let mut seen = HashSet::new();
        let entries = self.functions.entries().chain(&added).chain(provided);
        entries
            .filter(|entry| seen.insert(entry.spec.name()))
            .cloned()
            .collect()
    }

    /// The tools that `is_shown` passes, and that no mounted server hides from this caller.
    pub(super) async fn visible(
        &self,
        context: &Context,
        is_shown: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Arc<Entry>>> {
        let mut entries = self.entries().await;
        let hidden = try_join_all(self.sources.iter().map(|source| source.hidden(context))).await?;
        let is_hidden = |entry: &Entry| {
            entry.namespace.is_some()
                && hidden.iter().any(|names| names.contains(entry.spec.name()))
        };
        entries.retain(|entry| is_shown(entry) && !is_hidden(entry));
        Ok(entries)
    }
}

pub(super) fn entry_of(
    definition: Definition,
    validator: Validator,
    state: &State,
    permissions: &PermissionFilter,
) -> Result<Entry> {
    let (mut spec, function) = definition.finish_with(state)?;
    check_schemas(&mut spec)?;
    Entry::tool((spec, function), Some(Arc::new(validator)), permissions)
}

/// Clients reject the whole list over one schema that is not of an object.
fn check_schemas(spec: &mut ToolSpec) -> Result<()> {
    let properties = &spec.input_schema["properties"];
    if spec.input_schema["type"] != "object" || !(properties.is_object() || properties.is_null()) {
        return Err(Error::assembly(format!(
            "`{}` does not take an object",
            spec.name
        )));
    }
    spec.output_schema
        .take_if(|schema| schema["type"] != "object");
    Ok(())
}

impl ToolTable {
    pub(super) fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.in_order.iter()
    }

    fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.entries().map(|entry| &entry.spec)
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Entry>> {
        self.by_name.get(name).cloned()
    }

    pub(super) fn add(&mut self, entry: Entry) -> Result<()> {
        let name = entry.spec.name.clone();
        if self.by_name.contains_key(&name) {
            return Err(twice(&name));
        }
        let entry = Arc::new(entry);
        self.in_order.push(Arc::clone(&entry));
        self.by_name.insert(name, entry);
        Ok(())
    }

    pub(super) fn remove(&mut self, name: &str) -> bool {
        self.in_order.retain(|entry| entry.spec.name != name);
        self.by_name.remove(name).is_some()
    }
}

pub(super) fn twice(name: &str) -> Error {
    Error::assembly(format!("Two tools are named `{name}`"))
}
