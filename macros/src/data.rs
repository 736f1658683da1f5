//! `#[grove_type]`: the derives that make a type an argument or a result.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Field, parse_quote};

pub(crate) fn expand(item: TokenStream) -> TokenStream {
    // What is no struct or enum is left for the derives to refuse.
    let item = syn::parse2(item.clone()).map_or(item, |mut item: DeriveInput| {
        match &mut item.data {
            Data::Struct(data) => data.fields.iter_mut().for_each(keep_null),
            Data::Enum(data) => (data.variants.iter_mut())
                .flat_map(|variant| &mut variant.fields)
                .for_each(keep_null),
            Data::Union(_) => {}
        }
        item.into_token_stream()
    });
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
}

/// Lets a null reach serde in a field of type `Option<Option<T>>`. Elsewhere it counts as absent.
fn keep_null(field: &mut Field) {
    let ty = field.ty.to_token_stream().to_string().replace(' ', "");
    let mut outer_types = ty.split('<').map(|path| path.rsplit("::").next());
    let is_double = (0..2).all(|_| outer_types.next() == Some(Some("Option")));
    let is_marked = field.attrs.iter().any(|attr| {
        attr.path().is_ident("schemars")
            && attr.to_token_stream().to_string().contains("\"nullable\"")
    });
    if is_double && !is_marked && field.ident.is_some() {
        (field.attrs).push(parse_quote!(#[schemars(extend("nullable" = true))]));
    }
}
