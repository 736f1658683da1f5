//! What a function is made into. All four are tools underneath, and differ in their keys.

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flavor {
    Tool,
    Prompt,
    Resource,
    Completion,
}

impl Flavor {
    pub(crate) fn keys(self) -> Vec<&'static str> {
        let common = [
            "name",
            "title",
            "scopes",
            "timeout",
            "result_bytes",
            "rename_all",
        ];
        let (before, after): (&[_], &[_]) = match self {
            Self::Tool => (
                &["tier"],
                &["destructive", "idempotent", "closed_world", "verbatim"],
            ),
            Self::Prompt => (&[], &["verbatim"]),
            Self::Resource => (&["uri", "mime_type"], &["verbatim"]),
            Self::Completion => return vec!["scopes", "timeout"],
        };
        [before, &common, after].concat()
    }

    /// The trait that the function's handle implements.
    pub(crate) fn handle_trait(self) -> TokenStream {
        match self {
            Self::Tool => quote!(::grove_mcp::Tool),
            Self::Prompt => quote!(::grove_mcp::Prompt),
            Self::Resource => quote!(::grove_mcp::Resource),
            Self::Completion => quote!(::grove_mcp::Completion),
        }
    }

    pub(crate) fn output_type(self, output: &TokenStream) -> Option<TokenStream> {
        (self == Self::Tool).then(|| quote!(type Output = #output;))
    }
}
