//! Names and spans for generated code.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Type};

/// A variable that the user's code can neither see nor shadow.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// A span at the user's token that lints still know for generated code.
pub(crate) fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// `value`, written so that the compiler reports a bound that it fails on the user's `culprit`.
pub(crate) fn blaming(culprit: impl ToTokens, value: impl ToTokens) -> TokenStream {
    let (first, last) = ends(culprit);
    let arguments = quote_spanned!(last=> (#value));
    quote_spanned!(first=> ::core::convert::identity #arguments)
}

/// `&(expr)`, spanning what `expr` does.
pub(crate) fn borrowed(expr: &Expr) -> TokenStream {
    let (first, last) = ends(expr);
    let grouped = quote_spanned!(last=> (#expr));
    quote_spanned!(first=> &#grouped)
}

/// An expression spans its first token to its last, which is how stable Rust lets a macro join two spans.
fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| generated_at(token.span()));
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// Whether any token, at any depth, passes the test.
pub(crate) fn contains(tokens: impl ToTokens, test: &impl Fn(&TokenTree) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => contains(group.stream(), test),
        other => test(&other),
    })
}

pub(crate) fn mentions(tokens: impl ToTokens, word: &str) -> bool {
    contains(tokens, &|token| matches!(token, TokenTree::Ident(ident) if ident == word))
}

/// Renames the `self` value, but not the `self::` of a path.
pub(crate) fn rename_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let starts_path = |at: usize| matches!(tokens.get(at + 1), Some(TokenTree::Punct(next)) if next.as_char() == ':');
    let rename = |(at, token): (usize, &TokenTree)| match token {
        TokenTree::Ident(ident) if ident == "self" && !starts_path(at) => {
            Ident::new(&name.to_string(), ident.span()).into()
        }
        TokenTree::Group(group) if mentions(group, "self") => {
            let mut renamed = Group::new(group.delimiter(), rename_self(group.stream(), name));
            renamed.set_span(group.span());
            renamed.into()
        }
        other => other.clone(),
    };
    tokens.iter().enumerate().map(rename).collect()
}

/// Looks through the invisible group that `macro_rules!` puts around a fragment.
pub(crate) fn bare_expr(mut expr: &Expr) -> &Expr {
    while let Expr::Group(group) = expr {
        expr = &group.expr;
    }
    expr
}

/// As [`bare_expr`], for a type.
pub(crate) fn bare_type(mut ty: &Type) -> &Type {
    while let Type::Group(group) = ty {
        ty = &group.elem;
    }
    ty
}

/// The `Name<..>` at the end of a type that is a path.
pub(crate) fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match bare_type(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}
