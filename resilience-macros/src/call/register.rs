//! Lists a function where `Client::check` and `Client::health` can find it before its first call.

use proc_macro2::TokenStream;
use quote::quote;

use super::Attribute;
use super::keys::Written;
use super::returns::Returns;

/// An item for the block that holds `SITE`.
pub(super) fn function(
    attribute: Attribute,
    written: &Written,
    returns: &Returns,
    private: &TokenStream,
) -> TokenStream {
    let (embeds, streams) = (attribute == Attribute::Embed, returns.streamed);
    let (degrades, has_tools) = (written.degrade.is_some(), written.has_tools());
    let (has_key, has_client) = (written.idempotency_key.is_some(), written.client.is_some());
    let computed = written.computed.iter().map(|(key, _)| key);
    quote! {
        #private::inventory::submit! {
            #private::Annotated {
                site: &SITE,
                embeds: #embeds,
                streams: #streams,
                degrades: #degrades,
                has_tools: #has_tools,
                has_key: #has_key,
                has_client: #has_client,
                computed: &[#(#computed),*],
            }
        }
    }
}

/// A statement for the block that holds `__TOOLS`. The tools are listed apart, so that each path is named once.
pub(super) fn tools(private: &TokenStream) -> TokenStream {
    quote! {{
        fn path() -> &'static ::core::primitive::str {
            ::core::any::type_name_of_val(&path)
        }
        #private::inventory::submit! {
            #private::AnnotatedTools { path, has_side_effects: #private::has_side_effects(__TOOLS) }
        }
    }}
}
