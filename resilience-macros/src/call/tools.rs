//! The `tools` list: binding each tool to the context, and the checks that span two macros.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Path};

use super::check::Checked;
use crate::errors::Errors;
use crate::tokens::{bare_expr, blaming, generated_at, local};

pub(super) fn parse(list: &Expr, errors: &mut Errors) -> Vec<Path> {
    let Expr::Array(array) = bare_expr(list) else {
        errors.at(list, "`tools` takes a list of `#[tool]` functions, as in `tools = [search, place_order]`");
        return Vec::new();
    };
    let path = |item: &Expr| match bare_expr(item) {
        Expr::Path(item) if item.qself.is_none() => Some(item.path.clone()),
        _ => {
            errors.at(item, "a tool is named by the path of its `#[tool]` function, without quotes or arguments");
            None
        }
    };
    array.elems.iter().filter_map(path).collect()
}

pub(super) fn as_written(tool: &Path) -> String {
    tool.to_token_stream().to_string().replace(' ', "")
}

/// A statement that gives the call its tools. `key_kind` tells whether the `idempotency_key` is an `Option`.
pub(super) fn bind(
    tools: &[Path],
    context: Option<&Expr>,
    key_kind: Option<&TokenStream>,
    checked: &Checked,
    private: &TokenStream,
) -> TokenStream {
    let [call, shared] = ["call", "context"].map(local);
    // Each path is named once, so that one which is no tool is reported once.
    let aliases: Vec<_> = (0..tools.len()).map(|at| format_ident!("__Tool{at}")).collect();
    let checks = tools.iter().enumerate().map(|(at, tool)| {
        let written = as_written(tool);
        let repeat = format!(
            "`{written}` has the same name as an earlier tool of this list, so the model could not tell them apart: \
             remove it, or rename it with `#[tool(name = \"...\")]`"
        );
        let unique = (at > 0).then(|| refuse(tool, &quote!(#private::repeats_a_name(__TOOLS, #at)), &repeat));
        // One key mends them all, so only the first tool that needs one is reported.
        let effects_need_key = !checked.side_effect_errors.is_empty();
        let is_first = quote!(#private::is_first_to_need_a_key(__TOOLS, #at, #effects_need_key));
        let asks = quote!(#private::may_need_approval(&__TOOLS[#at]));
        let refusals = [
            (&checked.side_effect_errors, quote!(#is_first && !#asks)),
            (&checked.approval_errors, quote!(#is_first && #asks)),
            (&checked.unapproved_errors, quote!(#private::can_act_unapproved(&__TOOLS[#at]))),
        ];
        let refusals = refusals.iter().filter_map(|(errors, holds)| Some(refuse(tool, holds, errors.get(at)?)));
        quote!(#unique #(#refusals)*)
    });
    let bound = tools.iter().zip(&aliases).map(|(tool, alias)| {
        let blamed = blaming(tool, quote!(#private::Tag::<#alias>::NEW));
        quote!(#private::bind(#blamed, &#shared))
    });
    let registration = super::register::tools(private);
    let chosen = checked.chosen_tool.as_ref().zip(tools.first()).map(|(name, first)| {
        let message =
            format!("`tool_choice` names `{name}`, which is none of these tools: add it, or name one of them");
        refuse(first, &quote!(!#private::has_tool(__TOOLS, #name)), &message)
    });
    let key = key_kind
        .map(|kind| quote!(#private::require_suitable_key::<{ #private::has_side_effects(__TOOLS) }, _>(#kind);));
    let context = context.map_or_else(|| quote!(#private::NoContext), ToTokens::to_token_stream);
    quote! {{
        #(type #aliases = #tools;)*
        const __TOOLS: &[#private::ToolInfo] = &[#(<#aliases as #private::Declared>::INFO),*];
        #(#checks)*
        #registration
        #chosen
        #key
        let #shared = #private::share(#context);
        #call.tools(::std::vec![#(#bound),*]);
    }}
}

/// An item rather than an inline `const`, which `cargo check` would not evaluate.
fn refuse(tool: &Path, condition: &TokenStream, message: &str) -> TokenStream {
    let name = tool.segments.last().map_or_else(|| tool.span(), |segment| segment.ident.span());
    let failure = quote_spanned!(generated_at(name)=> ::core::panic!("{}", #message));
    quote!(const _: () = if #condition { #failure };)
}
