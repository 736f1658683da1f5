//! The attribute macros of `grove-mcp`. Depend on that crate, which documents them.
//!
//! They parse, check and expand. All behaviour lives in the runtime.

mod ast;
mod attr;
mod errors;
mod expand;
mod fallback;
mod flavor;
mod valid;

use proc_macro::TokenStream;
use quote::quote;

use crate::flavor::Flavor;

#[expect(missing_docs, reason = "documented where `grove-mcp` exports it")]
#[proc_macro_attribute]
pub fn grove_tool(keys: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Flavor::Tool, keys, item)
}

#[expect(missing_docs, reason = "documented where `grove-mcp` exports it")]
#[proc_macro_attribute]
pub fn grove_prompt(keys: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Flavor::Prompt, keys, item)
}

#[expect(missing_docs, reason = "documented where `grove-mcp` exports it")]
#[proc_macro_attribute]
pub fn grove_resource(keys: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Flavor::Resource, keys, item)
}

#[expect(missing_docs, reason = "documented where `grove-mcp` exports it")]
#[proc_macro_attribute]
pub fn grove_completion(keys: TokenStream, item: TokenStream) -> TokenStream {
    annotate(Flavor::Completion, keys, item)
}

#[expect(missing_docs, reason = "documented where `grove-mcp` exports it")]
#[proc_macro_attribute]
pub fn grove_type(keys: TokenStream, item: TokenStream) -> TokenStream {
    syn::parse_macro_input!(keys as syn::parse::Nothing);
    let item = proc_macro2::TokenStream::from(item);
    quote! {
        #[derive(
            ::grove_mcp::__private::serde::Serialize,
            ::grove_mcp::__private::serde::Deserialize,
            ::grove_mcp::__private::schemars::JsonSchema,
        )]
        #[serde(crate = "::grove_mcp::__private::serde")]
        #[schemars(crate = "::grove_mcp::__private::schemars")]
        #item
    }
    .into()
}

fn annotate(flavor: Flavor, keys: TokenStream, item: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(item as ast::Function);
    match ast::Tool::from_syn(flavor, keys.into(), &function) {
        Ok(tool) => expand::tool(&tool),
        Err(error) => fallback::tool(flavor, &function, &error),
    }
    .into()
}
