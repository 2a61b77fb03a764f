//! The grammar between an attribute's parentheses: `flag`, `key = value` and `key(entries)`, with commas between.

use darling::FromMeta;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Expr, Path, Token, Type};

use crate::errors::Errors;

pub(crate) struct Entry {
    pub(crate) key: Ident,
    pub(crate) name: String,
    pub(crate) given: Given,
}

pub(crate) enum Given {
    /// The key alone.
    Flag,
    Expr(Box<Expr>),
    Type(Box<Type>),
    Nested(Vec<Entry>),
    /// Not valid Rust, and already reported.
    Broken,
}

/// Every entry but the repeats. After a syntax error, parsing resumes at the next key.
pub(crate) fn parse(tokens: TokenStream, errors: &mut Errors) -> Vec<Entry> {
    let parsed = (|input: ParseStream| list(input, errors)).parse2(tokens);
    parsed.unwrap_or_else(|error| {
        errors.push(error);
        Vec::new()
    })
}

fn list(input: ParseStream, errors: &mut Errors) -> syn::Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    while !input.is_empty() {
        let Ok(key) = input.call(Ident::parse_any) else {
            errors.push(input.error("expected a key, as in `retries = 2`"));
            skip_to_next_key(input)?;
            continue;
        };
        let name = key.unraw().to_string();
        let given = given(input, &name, errors).or_else(|error| {
            errors.push(error);
            skip_to_next_key(input).map(|()| Given::Broken)
        })?;
        let skipped = matches!(given, Given::Broken);
        if !skipped && !input.is_empty() && input.parse::<Token![,]>().is_err() {
            errors.push(input.error(format!("expected a comma after `{name}`")));
        }
        if entries.iter().any(|earlier| earlier.name == name) {
            errors.at(&key, format!("`{name}` is given twice: remove one"));
        } else {
            entries.push(Entry { key, name, given });
        }
    }
    Ok(entries)
}

fn given(input: ParseStream, name: &str, errors: &mut Errors) -> syn::Result<Given> {
    if input.is_empty() || input.peek(Token![,]) || starts_key(input) {
        return Ok(Given::Flag);
    }
    if input.peek(syn::token::Paren) {
        let inner;
        syn::parenthesized!(inner in input);
        return list(&inner, errors).map(Given::Nested);
    }
    let equals: Token![=] =
        input.parse().map_err(|_| input.error(format!("expected `=` or `,` after `{name}`, as in `key = value`")))?;
    if input.is_empty() || input.peek(Token![,]) {
        return Err(syn::Error::new(equals.span, format!("`{name}` has no value after its `=`")));
    }
    if name == "output" { whole(input, name).map(Given::Type) } else { whole(input, name).map(Given::Expr) }
}

/// Consumes a value only if it reaches the end of its entry.
fn whole<T: Parse>(input: ParseStream, name: &str) -> syn::Result<Box<T>> {
    let ahead = input.fork();
    let value = ahead.parse().map_err(|error: syn::Error| {
        let expected = if name == "output" { "a type, without quotes" } else { "a Rust expression" };
        syn::Error::new(error.span(), format!("the value of `{name}` must be {expected}"))
    })?;
    if !(ahead.is_empty() || ahead.peek(Token![,]) || starts_key(&ahead)) {
        return Err(ahead.error(format!("expected a comma after the value of `{name}`")));
    }
    input.advance_to(&ahead);
    Ok(Box::new(value))
}

fn starts_key(input: ParseStream) -> bool {
    input.peek(Ident::peek_any) && input.peek2(Token![=]) && !input.peek2(Token![==])
}

fn skip_to_next_key(input: ParseStream) -> syn::Result<()> {
    while !input.is_empty() {
        let skipped: TokenTree = input.parse()?;
        if matches!(skipped, TokenTree::Punct(punct) if punct.as_char() == ',') && starts_key(input) {
            break;
        }
    }
    Ok(())
}

impl Entry {
    /// The expression after the `=`. Without one, reports how the entry is written: `name = example`.
    pub(crate) fn expr(&self, example: &str, errors: &mut Errors) -> Option<&Expr> {
        match &self.given {
            Given::Expr(expr) => return Some(expr),
            Given::Broken => {}
            _ => errors.at(&self.key, format!("`{0}` needs a value, as in `{0} = {example}`", self.name)),
        }
        None
    }

    /// The value as a `T`, of which `example` is one.
    pub(crate) fn typed<T: FromMeta>(&self, example: &str, errors: &mut Errors) -> Option<T> {
        let expr = self.expr(example, errors)?;
        let message = format!("`{0}` takes a value such as `{0} = {example}`", self.name);
        T::from_expr(expr).inspect_err(|_| errors.at(expr, message)).ok()
    }

    /// The value, or the key when there is none: where a mistake in the value is shown.
    pub(crate) fn value_tokens(&self) -> TokenStream {
        match &self.given {
            Given::Expr(expr) => expr.to_token_stream(),
            Given::Type(ty) => ty.to_token_stream(),
            _ => self.key.to_token_stream(),
        }
    }
}

/// Takes the `crate` entry, and gives the path of the module that expansions use.
pub(crate) fn take_private_path(entries: &mut Vec<Entry>, errors: &mut Errors) -> TokenStream {
    let entry = entries.iter().position(|entry| entry.name == "crate").map(|at| entries.remove(at));
    match entry.and_then(|entry| entry.typed::<Path>("my_runtime", errors)) {
        Some(runtime) => quote!(#runtime::__private),
        None => quote!(::resilience_runtime::__private),
    }
}
