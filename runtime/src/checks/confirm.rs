//! Applies the `confirm` and `ask` rules.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::CallLog;
use crate::context::APPROVAL_KEY;
use crate::schema::coerce::coerce;
use crate::schema::validate::invalid_arguments;
use crate::secrets::MASK;
use crate::{
    Answer, Capability, Context, Error, JsonObject, Result, Rule, Secrets, ToolSpec, code,
};

/// The user is shown the arguments whole, or not asked at all.
const MAX_QUESTION_BYTES: usize = 256 << 10;

/// A call that has yet to meet its rule.
pub(crate) struct Unconfirmed<'a> {
    pub(crate) tool: &'a ToolSpec,
    pub(crate) rule: Rule,
    pub(crate) has_confirm_argument: bool,
    pub(crate) context: &'a Context,
    pub(crate) secrets: &'a Secrets,
    pub(crate) log: &'a CallLog<'a>,
}

/// The argument that confirms a call to this tool.
pub(crate) fn key(tool: &ToolSpec) -> Option<&'static str> {
    let free = |key: &&str| tool.input_schema["properties"].get(key).is_none();
    let mut keys = ["confirm", "grove_confirm", "grove_confirm_2"].into_iter();
    keys.find(free).filter(|_| tool.tier.mutates())
}

/// The schema of that argument.
pub(crate) fn schema() -> Value {
    json!({
        "type": "boolean",
        "description": "Set to true to carry this out. Without it, nothing is changed.",
    })
}

/// Removes the argument. It is accepted under every rule, so that a script need not know which holds.
pub(crate) fn take(arguments: &mut JsonObject, key: &str) -> Result<bool> {
    let mut value = arguments.shift_remove(key).unwrap_or_default();
    coerce(&mut value, &json!({"type": "boolean"}));
    match value {
        Value::Null => Ok(false),
        Value::Bool(confirmed) => Ok(confirmed),
        _ => Err(invalid_arguments(&[format!(
            "`{key}` must be true or false"
        )])),
    }
}

pub(crate) async fn check(call: &Unconfirmed<'_>, arguments: &JsonObject) -> Result<()> {
    let name = call.tool.name();
    match call.rule {
        Rule::Allow => Ok(()),
        Rule::Confirm if call.has_confirm_argument => Ok(()),
        Rule::Confirm | Rule::Ask if call.context.supports(Capability::Elicitation) => {
            Box::pin(ask_user(call, arguments)).await
        }
        Rule::Confirm => {
            let key = key(call.tool).unwrap_or_default();
            let message = format!("`{name}` needs confirming, and nothing was changed");
            Err(Error::new(code::CONFIRMATION_REQUIRED, message)
                .with_hint(format!("To carry it out, call again with \"{key}\": true."))
                .with_detail("would_run", preview(call, &call.log.show(arguments))))
        }
        Rule::Ask | Rule::Deny => {
            let message =
                format!("`{name}` needs the user's own approval, and they cannot be asked");
            Err(Error::new("approval_unavailable", message)
                .with_hint("Nothing was changed. Ask the user to do this themselves."))
        }
    }
}

/// The form has no fields, so that accepting it can mean only one thing.
async fn ask_user(call: &Unconfirmed<'_>, arguments: &JsonObject) -> Result<()> {
    let mut shown = arguments.clone();
    for secret in &call.tool.secret_arguments {
        shown
            .entry(*secret)
            .and_modify(|value| *value = MASK.into());
    }
    let mut shown = Value::from(shown);
    // Sorted, so that the question is the same when the call is repeated.
    shown.sort_all_objects();
    // First, since a secret may have a character that is about to be escaped.
    call.secrets.redact_for_user(&mut shown);
    let shown = shown.to_string();
    let message = format!("Allow this?\n{}", preview(call, &escape_invisible(&shown)));
    if message.len() > MAX_QUESTION_BYTES {
        let message =
            format!("The user cannot approve over {MAX_QUESTION_BYTES} bytes of arguments");
        return Err(Error::new("approval_too_large", message).with_hint("Do it in smaller steps."));
    }
    let form = json!({"type": "object", "properties": {}});
    match call
        .context
        .ask_with_schema(APPROVAL_KEY, &message, form)
        .await?
    {
        Answer::Accepted(_) => Ok(()),
        Answer::Declined | Answer::Dismissed => {
            let message = format!(
                "The user did not approve `{}`, and nothing was changed",
                call.tool.name
            );
            Err(Error::new("approval_declined", message)
                .with_hint("Do not try again unless they ask you to."))
        }
    }
}

/// Writes out the characters that a dialog would not show, or that would reorder the rest.
fn escape_invisible(json: &str) -> Cow<'_, str> {
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")
            .expect("the class is valid")
    });
    INVISIBLE.replace_all(json, |found: &Captures| {
        String::from_iter(found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")))
    })
}

/// What would happen, in the tool's own words.
fn preview(call: &Unconfirmed<'_>, arguments: &str) -> String {
    let spec = call.tool;
    let summary = spec.description.split("\n\n").next().unwrap_or_default();
    format!("{summary}\n{}({arguments})", spec.name)
        .trim_start()
        .to_owned()
}
