//! `#[tool]`: keeps the function, and adds a type of the same name that tells the runtime how to call it.

mod expand;
mod keys;
mod parameters;

use proc_macro2::TokenStream;
use quote::quote;

use crate::errors::Errors;
use crate::{entries, function};

pub(crate) fn expand(keys: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = match function::parse("tool", &item) {
        Ok(function) => function,
        Err(refusal) => return refusal,
    };
    let mut errors = Errors::default();
    let mut entries = entries::parse(keys, &mut errors);
    let private = entries::take_private_path(&mut entries, &mut errors);

    function::require_async("tool", &mut function.sig, &mut errors);
    let parameters = parameters::take(&mut function.sig, &mut errors);
    let keys = keys::check(&entries, &function.sig, parameters.as_deref().unwrap_or_default(), &mut errors);

    // No type can be declared beside a method.
    let is_free = function.sig.receiver().is_none();
    let tool = is_free.then(|| expand::tool(&function, &keys, parameters.as_deref(), &private));
    quote!(#errors #function #tool)
}
