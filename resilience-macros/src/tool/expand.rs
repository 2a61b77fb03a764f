//! The type and the impls that `#[tool]` adds.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, ItemFn, Lit, Meta, ReturnType};

use super::keys::{Approval, ToolKeys};
use super::parameters::{Parameter, Passing, Role};
use crate::tokens::{bare_expr, blaming, local};

/// Without `parameters`, which were reported, the tool can still be listed.
pub(super) fn tool(
    function: &ItemFn,
    keys: &ToolKeys,
    parameters: Option<&[Parameter]>,
    private: &TokenStream,
) -> TokenStream {
    let (visibility, ident) = (&function.vis, &function.sig.ident);
    let ToolKeys { name, side_effect, keyed, repeatable, approval, timeout, retries } = keys;
    let needs_approval = match approval {
        Approval::Never => quote!(Never),
        Approval::If(_) => quote!(Sometimes),
        Approval::Always => quote!(Always),
    };
    let (seconds, nanoseconds) = (timeout.as_secs(), timeout.subsec_nanos());
    let description = description(&function.attrs);

    let shared = local("shared");
    let binding = parameters
        .map_or_else(|| quote!(#private::absent()), |parameters| binding(function, keys, parameters, private));
    let lends = parameters.unwrap_or_default().iter().filter_map(|parameter| match &parameter.role {
        Role::Context { lent, .. } => Some(quote!(+ #private::Lends<#lent>)),
        _ => None,
    });
    // Braces keep the type out of the value namespace, so that one path or `use` names both it and the function.
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #visibility struct #ident {}

        impl #private::Declared for #ident {
            const INFO: #private::ToolInfo = #private::ToolInfo {
                name: #name,
                description: #description,
                side_effect: #side_effect,
                keyed: #keyed,
                repeatable: #repeatable,
                needs_approval: #private::NeedsApproval::#needs_approval,
                timeout: ::core::time::Duration::new(#seconds, #nanoseconds),
                retries: #retries,
            };
        }

        impl<__Context> #private::Tool<__Context> for #ident
        where
            __Context: ::core::marker::Send + ::core::marker::Sync + 'static #(#lends)*,
        {
            fn bind(#shared: &::std::sync::Arc<__Context>) -> #private::BoundTool {
                #binding
            }
        }
    }
}

fn binding(function: &ItemFn, keys: &ToolKeys, parameters: &[Parameter], private: &TokenStream) -> TokenStream {
    let [shared, context, arguments, key, result] = ["shared", "context", "arguments", "key", "result"].map(local);
    let fields = parameters.iter().filter_map(|Parameter { role, conditions, .. }| match role {
        Role::Argument { name, stored, attributes } => Some(quote!(#(#conditions)* #(#attributes)* #name: #stored)),
        _ => None,
    });
    let passed = parameters.iter().map(|Parameter { role, passing, conditions, .. }| {
        let value = match role {
            Role::Argument { name, .. } => pass(&quote!(#arguments.#name), *passing),
            Role::Context { lent, .. } => quote!(<__Context as #private::Lends<#lent>>::lend(&#context)),
            Role::Key => pass(&quote!(::core::clone::Clone::clone(&#key)), *passing),
        };
        quote!(#(#conditions)* #value)
    });
    let is_exclusive = |parameter: &Parameter| matches!(parameter.passing, Passing::Exclusive);
    let mutable = parameters.iter().any(is_exclusive).then(|| quote!(mut));
    let (ident, ToolKeys { name, side_effect, .. }) = (&function.sig.ident, keys);
    let returned = match &function.sig.output {
        ReturnType::Type(_, ty) => ty.to_token_stream(),
        ReturnType::Default => ident.to_token_stream(),
    };
    let blamed = blaming(returned, quote!(#private::Outcome::of(&#result).split()(#result)));
    let (lent, condition) = match &keys.approval {
        Approval::If(expr) => {
            (Some(quote!(let #context = ::std::sync::Arc::clone(#shared);)), Some(condition(expr, parameters, private)))
        }
        _ => (None, None),
    };
    let [serde, schemars] = ["serde", "schemars"].map(|name| format!("{private}::{name}"));
    quote! {
        #[derive(#private::serde::Deserialize, #private::schemars::JsonSchema)]
        #[serde(crate = #serde, rename = #name)]
        #[schemars(crate = #schemars)]
        struct __Arguments { #(#fields),* }

        #lent
        let #shared = ::std::sync::Arc::clone(#shared);
        #private::BoundTool::new(<Self as #private::Declared>::INFO, move |#mutable #arguments: __Arguments, #key| {
            let #context = ::std::sync::Arc::clone(&#shared);
            ::std::boxed::Box::pin(async move {
                let #result = #ident(#(#passed),*).await;
                #private::tool_reply(#blamed, #side_effect)
            })
        })
        #condition
    }
}

/// A method call that gives the tool its condition, which sees the arguments and the context as the function does.
fn condition(expr: &Expr, parameters: &[Parameter], private: &TokenStream) -> TokenStream {
    let [context, arguments] = ["context", "arguments"].map(local);
    let bindings = parameters.iter().filter_map(|Parameter { role, passing, conditions, .. }| {
        let (name, value) = match (role, passing) {
            (Role::Argument { name, .. }, Passing::Shared | Passing::Exclusive) => (name, quote!(&*#arguments.#name)),
            (Role::Argument { name, .. }, _) => (name, pass(&quote!(#arguments.#name), *passing)),
            (Role::Context { name, lent }, _) => {
                (name.as_ref()?, quote!(<__Context as #private::Lends<#lent>>::lend(&#context)))
            }
            (Role::Key, _) => return None,
        };
        Some(quote!(#(#conditions)* #[allow(unused_variables)] let #name = #value;))
    });
    quote!(.needs_approval_if(move |#arguments: __Arguments| -> ::core::primitive::bool { #(#bindings)* #expr }))
}

fn pass(owned: &TokenStream, passing: Passing) -> TokenStream {
    match passing {
        Passing::Owned => owned.clone(),
        Passing::Shared => quote!(&#owned),
        Passing::Exclusive => quote!(&mut #owned),
        Passing::OptionallyShared => quote!(#owned.as_deref()),
    }
}

/// The doc comments as one string. A line may be a macro, such as `include_str!`.
fn description(attributes: &[Attribute]) -> TokenStream {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(match bare_expr(&doc.value) {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => {
                let line = line.value();
                line.strip_prefix(' ').unwrap_or(&line).to_token_stream()
            }
            other => other.to_token_stream(),
        }),
        _ => None,
    });
    quote!(::core::concat!(#(#lines, "\n"),*).trim_ascii())
}
