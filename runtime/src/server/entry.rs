//! A registered tool, with the rule that was decided for it.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::middleware::confirm;
use crate::schema::coerce::coerce;
use crate::schema::validate::{Validator, invalid_arguments};
use crate::tool::Listed;
use crate::tool::definition::Function;
use crate::tool::parameter::Parameter;
use crate::{Caller, JsonObject, PermissionFilter, Result, Rule, ToolProvider, ToolSpec};

pub(crate) struct Entry {
    pub(crate) spec: ToolSpec,
    pub(crate) rule: Rule,
    pub(crate) confirm_key: Option<&'static str>,
    pub(super) handler: Handler,
    validator: Validator,
}

pub(super) enum Handler {
    Function(Function),
    Provided {
        provider: Arc<dyn ToolProvider>,
        namespace: Arc<str>,
        own_name: String,
    },
}

impl Entry {
    pub(crate) fn namespace(&self) -> Option<&str> {
        match &self.handler {
            Handler::Function(_) => None,
            Handler::Provided { namespace, .. } => Some(namespace),
        }
    }

    pub(super) fn new(spec: ToolSpec, handler: Handler, permissions: &PermissionFilter) -> Self {
        Self {
            rule: permissions.decide(&spec),
            confirm_key: confirm::key(&spec),
            validator: match handler {
                Handler::Function(_) => Validator::for_derived_schema(),
                Handler::Provided { .. } => Validator::default(),
            },
            spec,
            handler,
        }
    }

    pub(super) fn is_visible_to(&self, caller: &Caller) -> bool {
        self.rule != Rule::Deny && self.missing_scopes(caller).next().is_none()
    }

    pub(super) fn missing_scopes(&self, caller: &Caller) -> impl Iterator<Item = &str> {
        let scopes = self.spec.scopes.iter().map(String::as_str);
        scopes.filter(|scope| !caller.has_scope(scope))
    }

    pub(crate) fn secret_arguments(&self) -> impl Iterator<Item = &'static str> {
        let secrets = self
            .parameters()
            .iter()
            .filter(|parameter| parameter.secret);
        secrets.map(|parameter| parameter.name)
    }

    /// The arguments as the tool will get them.
    pub(super) fn validate(&self, arguments: JsonObject) -> Result<JsonObject> {
        let schema = &self.spec.input_schema;
        let mut arguments = Value::Object(arguments);
        coerce(&mut arguments, schema);
        for parameter in self.parameters() {
            parameter.clamp(&mut arguments);
        }
        self.validator.check(&arguments, schema)?;

        let mut arguments = arguments
            .as_object_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        for parameter in self.parameters() {
            parameter.fill_default(&mut arguments);
        }
        // A read finds these out as it decodes. A write must not be confirmed first.
        if self.spec.tier.mutates() {
            let problems = self
                .parameters()
                .iter()
                .filter_map(|each| each.decoding_problem(&arguments));
            let problems = Vec::from_iter(problems);
            if !problems.is_empty() {
                return Err(invalid_arguments(&problems));
            }
        }
        Ok(arguments)
    }

    pub(crate) fn to_json(&self) -> Value {
        json!(self.listed())
    }

    pub(crate) fn listed(&self) -> Listed<'_> {
        let mut tool = self.spec.listed();
        if let (Rule::Confirm, Some(key)) = (self.rule, self.confirm_key) {
            tool.input_schema.to_mut()["properties"][key] = confirm::schema();
        }
        tool
    }

    pub(super) fn parameters(&self) -> &[Parameter] {
        match &self.handler {
            Handler::Function(function) => &function.parameters,
            Handler::Provided { .. } => &[],
        }
    }
}
