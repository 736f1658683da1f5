//! Puts a tool together from what the macro saw.

use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::inject::{Invocation, Need, Running, State};
use super::parameter::Parameter;
use super::returns::Shape;
use crate::schema::portable::{self, Direction};
use crate::{Error, JsonObject, Result, ToolSpec};

pub(crate) type SchemaFn = fn(&mut SchemaGenerator) -> Schema;

/// An annotated function, as the macro describes it.
pub struct Definition {
    pub(crate) spec: ToolSpec,
    pub(crate) uri: &'static str,
    pub(crate) mime_type: Option<&'static str>,
    needs: Vec<Need>,
    parameters: Vec<Parameter>,
    output: Option<SchemaFn>,
    run: fn(Invocation) -> Running,
}

/// An annotated function, checked and ready to call.
pub(crate) struct Function {
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) shape: Shape,
    pub(crate) run: fn(Invocation) -> Running,
}

impl Definition {
    pub fn new(spec: ToolSpec, output: Option<SchemaFn>, run: fn(Invocation) -> Running) -> Self {
        Self {
            spec,
            uri: "",
            mime_type: None,
            needs: Vec::new(),
            parameters: Vec::new(),
            output,
            run,
        }
    }

    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    pub fn needs(mut self, state: Option<Need>) -> Self {
        self.needs.extend(state);
        self
    }

    pub fn at(mut self, uri: &'static str) -> Self {
        self.uri = uri;
        self
    }

    pub fn of_type(mut self, mime_type: &'static str) -> Self {
        self.mime_type = Some(mime_type);
        self
    }

    /// Each completer, with the name of the parameter that it completes.
    pub(crate) fn take_completers(&mut self) -> Vec<(&'static str, Self)> {
        let parameters = self.parameters.iter_mut();
        parameters
            .filter_map(|each| Some((each.name, each.completer.take()?())))
            .collect()
    }

    pub(crate) fn finish_with(self, state: &State) -> Result<(ToolSpec, Function)> {
        match self.needs.iter().find(|need| !state.contains_key(&need.id)) {
            Some(need) => Err(need.unmet(&format!("`{}`", self.spec.name))),
            None => self.finish(),
        }
    }

    pub(crate) fn finish(self) -> Result<(ToolSpec, Function)> {
        let input_schema = input_schema(&self.parameters)
            .map_err(|error| Error::assembly(format!("In `{}`, {error}", self.spec.name)))?;
        let (shape, output_schema) = Shape::of(self.output);
        let spec = ToolSpec {
            input_schema,
            output_schema,
            ..self.spec
        };
        let function = Function {
            parameters: self.parameters,
            shape,
            run: self.run,
        };
        Ok((spec, function))
    }
}

pub(crate) fn input_schema(parameters: &[Parameter]) -> Result<Value> {
    let mut generator = Direction::Input.generator();
    let mut properties = JsonObject::new();
    let mut required = Vec::new();
    for parameter in parameters {
        properties.insert(parameter.name.to_owned(), parameter.schema(&mut generator)?);
        required.extend(parameter.is_required().then_some(parameter.name));
    }
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema["additionalProperties"] = false.into();
    portable::attach_definitions(&mut schema, generator, Direction::Input);
    Ok(schema)
}

/// The text of a doc comment.
pub fn doc(lines: &[&str]) -> String {
    let lines = lines
        .iter()
        .map(|line| line.strip_prefix(' ').unwrap_or(line));
    Vec::from_iter(lines).join("\n").trim().to_owned()
}
