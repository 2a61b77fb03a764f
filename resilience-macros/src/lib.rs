//! The attribute macros of `resilience-runtime`, which re-exports and documents them.
//!
//! Each macro parses, checks and expands, in that order. A mistake never stops the next stage: the errors are
//! collected and emitted inside a full expansion, so that the function stays defined and no second error follows.

mod call;
mod entries;
mod errors;
mod file;
mod function;
mod literal;
mod tokens;
mod tool;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn llm_call(keys: TokenStream, item: TokenStream) -> TokenStream {
    call::expand(call::Attribute::Call, keys.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn llm_embed(keys: TokenStream, item: TokenStream) -> TokenStream {
    call::expand(call::Attribute::Embed, keys.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn tool(keys: TokenStream, item: TokenStream) -> TokenStream {
    tool::expand(keys.into(), item.into()).into()
}

/// Takes the path of the runtime crate, and gives the `Embedded` files of the crate being compiled.
#[doc(hidden)]
#[proc_macro]
pub fn embedded_files(runtime: TokenStream) -> TokenStream {
    file::expand(&runtime.into()).into()
}
