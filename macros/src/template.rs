//! Checks a resource's address against its function's parameters.

use heck::ToSnakeCase;
use syn::{Error, LitStr, Result};

use crate::ast::Tool;

struct Variable<'a> {
    name: &'a str,
    is_in_query: bool,
}

/// The template's variables have to be the function's arguments.
pub(crate) fn check(tool: &Tool, uri: &LitStr) -> Result<()> {
    let text = uri.value();
    let variables = variables(&text).map_err(|problem| Error::new_spanned(uri, problem))?;
    let is_taken = |variable: &&Variable| tool.arguments().any(|it| it.name == variable.name);
    if let Some(Variable { name, is_in_query }) = variables.iter().find(|it| !is_taken(it)) {
        let ty = if *is_in_query {
            "Option<String>"
        } else {
            "String"
        };
        let parameter = match name.to_snake_case() {
            ident if ident != *name => format!("#[arg(rename = \"{name}\")] {ident}"),
            ident if syn::parse_str::<syn::Ident>(&ident).is_err() => format!("r#{ident}"),
            ident => ident,
        };
        let message = format!("nothing takes `{{{name}}}`; add the parameter `{parameter}: {ty}`");
        return Err(Error::new_spanned(uri, message));
    }
    let mut arguments = tool.arguments();
    match arguments.find(|each| variables.iter().all(|it| it.name != each.name)) {
        Some(unused) => Err(Error::new_spanned(
            unused.ident,
            format!("the address lacks this; add `{{{}}}` to `uri`", unused.name),
        )),
        None => Ok(()),
    }
}

fn variables(text: &str) -> std::result::Result<Vec<Variable<'_>>, String> {
    let braces = String::from_iter(text.matches(['{', '}']));
    if !text.contains(':') || braces != "{}".repeat(braces.len() / 2) {
        let examples = r#""notes://all" or "notes://by-id/{id}""#;
        return Err(format!("write an address with a scheme, as in {examples}"));
    }
    if let Some((path, query)) = text.split_once("{?")
        && (path.contains(['?', '#']) || query.find('}') != Some(query.len() - 1))
    {
        let example = r#""notes://all{?status,limit}""#;
        return Err(format!(
            "write the whole query once, at the end, as in {example}"
        ));
    }
    let mut variables = Vec::new();
    for expression in text.split(['{', '}']).skip(1).step_by(2) {
        let (names, is_in_query) = match expression.strip_prefix('?') {
            Some(names) => (names.split(',').collect(), true),
            None => (vec![expression.trim_start_matches('+')], false),
        };
        for name in names {
            let is_name_char = |each: char| each.is_alphanumeric() || "_-.".contains(each);
            if name.is_empty() || name.starts_with('.') || !name.chars().all(is_name_char) {
                return Err(format!(
                    "`{{{expression}}}` is not supported; write `{{name}}` for one segment, \
                     `{{+name}}` for any text, or `{{?one,two}}` for a query"
                ));
            }
            variables.push(Variable { name, is_in_query });
        }
    }
    Ok(variables)
}
