//! What stands in for a tool that has a mistake, so that its uses draw no further errors.

use proc_macro2::TokenStream;
use quote::quote;

use crate::ast::Function;
use crate::flavor::Flavor;

pub(crate) fn tool(flavor: Flavor, function: &Function, error: &syn::Error) -> TokenStream {
    let error = error.to_compile_error();
    let Function { vis, sig, .. } = function;
    let ident = &sig.ident;
    let (handle_trait, output_type) = (flavor.handle_trait(), flavor.output_type(&quote!(())));
    // Inside an `impl` block no struct may be declared.
    let handle = sig.receiver().is_none().then(|| {
        quote! {
            #[allow(non_camel_case_types, missing_docs)]
            #vis struct #ident {}

            impl #handle_trait for #ident {
                #output_type

                fn __definition() -> ::grove_mcp::__private::Definition {
                    ::core::unreachable!()
                }
            }
        }
    });
    quote!(#error #function #handle)
}
