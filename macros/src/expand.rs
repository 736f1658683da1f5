//! Produces a tool's tokens.
//!
//! Each of the author's types meets its trait bounds in exactly one place, a constant spanned at
//! that type, and all other code goes through the constant. So one mistake gives one error.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, ReturnType};

use crate::ast::{Argument, Input, Tool};
use crate::attr::{self, DefaultValue, Tier};
use crate::flavor::Flavor;

pub(crate) fn tool(tool: &Tool) -> TokenStream {
    let function = tool.function;
    let ident = &function.sig.ident;
    let request = request(tool);
    let returned = Returned::of(&function.sig.output);
    let Returned { ty, output, span } = &returned;
    let codecs = tool.arguments().map(|argument| {
        let (codec, ty) = (codec(argument), argument.ty);
        quote_spanned! {ty.span()=>
            const #codec: ::grove_mcp::__private::Codec<#ty> =
                ::grove_mcp::__private::Codec::<#ty>::new();
        }
    });
    // A macro sees only names, so the compiler says whether the type is a `Result`.
    let returns = quote_spanned! {*span=>
        const __IS_RESULT: bool = ::grove_mcp::__private::IsResult::<#ty>::VALUE;
        const __RETURNS: ::grove_mcp::__private::Returns<#output> =
            ::grove_mcp::__private::Returns::<#output>::new();
    };
    let handler = handler(tool, &returned);
    let definition = definition(tool, output);
    let (handle_trait, output_type) = (tool.flavor.handle_trait(), tool.flavor.output_type(output));

    quote! {
        #function
        #request

        #[allow(non_upper_case_globals)]
        const _: () = {
            #[allow(unused_imports)]
            use ::grove_mcp::__private::{FromState as _, NoSchema as _, NotResult as _};

            #(#codecs)*
            #returns
            #handler

            #[automatically_derived]
            impl #handle_trait for #ident {
                #output_type

                fn __definition() -> ::grove_mcp::__private::Definition {
                    #definition
                }
            }
        };
    }
}

struct Returned {
    /// The type as written.
    ty: TokenStream,
    /// The type of a successful result.
    output: TokenStream,
    span: Span,
}

impl Returned {
    fn of(returned: &ReturnType) -> Self {
        let (ty, span) = match returned {
            ReturnType::Type(_, ty) => (quote!(#ty), ty.span()),
            ReturnType::Default => (quote!(()), Span::call_site()),
        };
        let output = quote_spanned! {span=>
            <#ty as ::grove_mcp::__private::Success<__IS_RESULT>>::Output
        };
        Self { ty, output, span }
    }
}

fn codec(argument: &Argument) -> Ident {
    format_ident!("__CODEC_{}", argument.ident)
}

fn request(tool: &Tool) -> TokenStream {
    let (vis, ident) = (&tool.function.vis, &tool.function.sig.ident);
    if tool.flavor != Flavor::Tool {
        let doc = format!("The handle of [`{ident}()`].");
        return quote! {
            #[doc = #doc]
            #[allow(non_camel_case_types)]
            #vis struct #ident {}
        };
    }
    let doc = format!("The handle and typed request of the tool [`{ident}()`].");
    let fields = Vec::from_iter(tool.arguments().map(|argument| argument.ident));
    let types = Vec::from_iter(tool.arguments().map(|argument| argument.ty));
    let docs = tool.arguments().map(|argument| &argument.docs);
    let names = tool.arguments().map(|argument| &argument.name);
    quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types, missing_docs)]
        #vis struct #ident {
            #( #(#[doc = #docs])* #vis #fields: #types, )*
        }

        // The `for` defers each bound, so a tool whose arguments cannot be serialized still compiles.
        #[automatically_derived]
        impl ::grove_mcp::Request for #ident
        where
            #( for<'__a> #types: ::grove_mcp::__private::serde::Serialize, )*
        {
            fn __arguments(&self) -> ::grove_mcp::Result<::grove_mcp::JsonObject> {
                ::grove_mcp::__private::object([
                    #( (#names, ::grove_mcp::__private::json(&self.#fields)), )*
                ])
            }
        }
    }
}

fn handler(tool: &Tool, returned: &Returned) -> TokenStream {
    let ident = &tool.function.sig.ident;
    let call = Ident::new("__call", Span::call_site());
    let local = |argument: &Argument| format_ident!("__argument_{}", argument.ident);
    let takes = tool.arguments().map(|argument| {
        let (local, codec, name) = (local(argument), codec(argument), &argument.name);
        quote!(let #local = #codec.take(&mut #call, #name)?;)
    });
    let inputs = tool.inputs.iter().map(|input| match input {
        Input::Argument(argument) => {
            let local = local(argument);
            quote!(#local)
        }
        Input::Injected(ty) => {
            let tier = format_ident!("{}Tier", tier_name(tool), span = ty.span());
            quote_spanned! {ty.span()=>
                ::grove_mcp::__private::Inject::<#ty>::get::<::grove_mcp::__private::#tier>(&#call)?
            }
        }
    });
    let (ty, result) = (&returned.ty, quote!(#ident(#(#inputs),*).await));
    let result = quote_spanned! {returned.span=>
        <#ty as ::grove_mcp::__private::Outcome<__IS_RESULT>>::into_result(#result)?
    };
    // Spanned at the name, which is then where a future that is not `Send` is reported.
    quote_spanned! {ident.span()=>
        #[allow(unused_mut, non_snake_case)]
        fn __run(mut #call: ::grove_mcp::__private::Invocation) -> ::grove_mcp::__private::Running {
            ::std::boxed::Box::pin(async move {
                #(#takes)*
                __RETURNS.encode(#result, &#call)
            })
        }
    }
}

fn definition(tool: &Tool, output: &TokenStream) -> TokenStream {
    let (name, options) = (&tool.name, &tool.keys.options);
    let tier = format_ident!("{}", tier_name(tool));
    let docs = attr::doc_lines(&tool.function.attrs);
    let title = options.title.iter();
    let (uri, mime_type) = (options.uri.iter(), options.mime_type.iter());
    let scopes = options.scopes.iter().flatten();
    let timeout_ms = options.timeout_ms.iter();
    let result_bytes = options.result_bytes.iter();
    let flags = [
        options.destructive.map(|_| quote!(destructive)),
        options.idempotent.map(|_| quote!(idempotent)),
        options.closed_world.map(|_| quote!(closed_world)),
        options.verbatim.map(|_| quote!(verbatim)),
    ];
    let flags = flags.into_iter().flatten();
    let inputs = tool.inputs.iter().map(|input| match input {
        Input::Argument(argument) => {
            let parameter = parameter(argument);
            quote!(parameter(#parameter))
        }
        Input::Injected(ty) => quote!(needs(::grove_mcp::__private::Inject::<#ty>::state())),
    });
    quote! {
        ::grove_mcp::__private::Definition::new(
            ::grove_mcp::ToolSpec::new(#name, ::grove_mcp::Tier::#tier)
                .with_description(::grove_mcp::__private::doc(&[#(#docs),*]))
                #(.with_title(#title))*
                #(.with_scope(#scopes))*
                #(.with_timeout(::core::time::Duration::from_millis(#timeout_ms)))*
                #(.with_result_guard(::grove_mcp::ResultGuard::new(#result_bytes)))*
                #(.#flags())*,
            ::grove_mcp::__private::SchemaOf::<#output>::schema(),
            __run,
        )
        #(.at(#uri))*
        #(.of_type(#mime_type))*
        #(.#inputs)*
    }
}

fn parameter(argument: &Argument) -> TokenStream {
    let Argument {
        name,
        docs,
        keys,
        ty,
        ..
    } = argument;
    let codec = codec(argument);
    let default = keys.default.iter().map(|default| match default {
        DefaultValue::OfType(span) => {
            quote_spanned!(*span=> <#ty as ::core::default::Default>::default())
        }
        DefaultValue::Given(value) => quote!(#value),
    });
    let (min, max) = (keys.min.iter(), keys.max.iter());
    let complete = keys.complete.iter();
    let clamp = keys.clamp.map(|_| quote!(.clamped()));
    let secret = keys.secret.map(|_| quote!(.secret()));
    quote! {
        #codec.parameter(#name, ::grove_mcp::__private::doc(&[#(#docs),*]))
            #(.with_default(#default))*
            #(.with_min(#min))*
            #(.with_max(#max))*
            #(.completed_by::<#complete>())*
            #clamp
            #secret
    }
}

fn tier_name(tool: &Tool) -> &'static str {
    match tool.keys.tier {
        Tier::Read => "Read",
        Tier::Write => "Write",
        Tier::Dangerous => "Dangerous",
    }
}
