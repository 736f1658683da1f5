//! Turns what a client sent into the arguments that a function gets, or says all that is wrong.

use serde_json::Value;

use super::parameter::Parameter;
use crate::schema::coerce::coerce;
use crate::schema::validate::{Validator, invalid_arguments};
use crate::{JsonObject, Result};

pub(crate) fn check(
    arguments: JsonObject,
    schema: &Value,
    parameters: &[Parameter],
    validator: &Validator,
) -> Result<JsonObject> {
    let mend = |arguments: &mut Value| {
        coerce(arguments, schema);
        parameters.iter().for_each(|each| each.clamp(arguments));
    };
    let mut arguments = Value::Object(arguments);
    mend(&mut arguments);

    let mut problems = Vec::new();
    let mut fits = validator.accepts(&arguments, schema);
    if !fits {
        // A schema does not show serde's aliases, so they are looked for only when it refuses.
        (parameters.iter()).for_each(|each| each.rename_aliased_fields(&mut arguments));
        mend(&mut arguments);
        let mut canonical = arguments.clone();
        (parameters.iter()).for_each(|each| each.rename_aliased_variants(&mut canonical));
        fits = validator.accepts(&canonical, schema);
        problems = validator.problems(&canonical, schema);
    }
    // Before the function runs, so that all come at once and no write is confirmed in vain.
    for parameter in parameters {
        problems.extend(parameter.decoding_problems(&arguments, &problems));
    }
    match arguments {
        Value::Object(mut arguments) if fits && problems.is_empty() => {
            (parameters.iter()).for_each(|each| each.fill_default(&mut arguments));
            Ok(arguments)
        }
        _ => Err(invalid_arguments(&problems)),
    }
}
