//! What the attributes ask of the item that they stand on.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Signature, Token, TraitItemFn};

use crate::errors::Errors;

/// The function, or else the item unchanged beside an error.
pub(crate) fn parse(attribute: &str, item: &TokenStream) -> Result<ItemFn, TokenStream> {
    syn::parse2(item.clone()).map_err(|unparsed| {
        let error = match syn::parse2::<TraitItemFn>(item.clone()) {
            Ok(declared) => syn::Error::new_spanned(
                declared.semi_token,
                format!("`#[{attribute}]` needs a body: give this method one, or move the attribute to the `impl`"),
            ),
            Err(_) if is_meant_as_function(item) => unparsed,
            Err(_) => syn::Error::new(unparsed.span(), format!("`#[{attribute}]` goes on a function")),
        };
        let error = error.to_compile_error();
        quote!(#error #item)
    })
}

fn is_meant_as_function(item: &TokenStream) -> bool {
    item.clone().into_iter().any(|token| matches!(token, proc_macro2::TokenTree::Ident(word) if word == "fn"))
}

/// Reports a missing `async`, and adds it so that the rest is checked as if it were there.
pub(crate) fn require_async(attribute: &str, signature: &mut Signature, errors: &mut Errors) {
    if signature.asyncness.is_none() {
        let name = &signature.ident;
        errors.at(signature.fn_token, format!("`#[{attribute}]` needs an async function: write `async fn {name}`"));
        signature.constness = None;
        signature.asyncness = Some(Token![async](signature.fn_token.span));
    }
}
