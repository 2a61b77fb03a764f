//! The code that replaces the user's block: a `static` of the keys, the user's statements, and one call.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::body::Body;
use super::check::Checked;
use super::keys::Written;
use super::lent::Lent;
use super::returns::Returns;
use super::{Attribute, hooks, register, tools};
use crate::file::Files;
use crate::literal;
use crate::tokens::{blaming, borrowed, local};

pub(super) struct Call<'a> {
    pub(super) attribute: Attribute,
    pub(super) written: &'a Written<'a>,
    pub(super) returns: &'a Returns,
    pub(super) checked: &'a Checked,
    pub(super) files: &'a Files,
    pub(super) private: TokenStream,
    pub(super) lent: Vec<Lent>,
    /// The function is not async.
    pub(super) blocks: bool,
}

impl Call<'_> {
    pub(super) fn expand(&self, Body { statements, tail }: &Body) -> TokenStream {
        let Self { private, returns: Returns { whole, .. }, .. } = self;
        let [call, probe, finish, tag, route, wrap, input, output, vectors, outcome] =
            ["call", "probe", "finish", "tag", "route", "wrap", "input", "output", "vectors", "outcome"].map(local);
        let (site, arguments) = (self.site(), self.arguments());
        let returned = self.tag_of(whole);
        let degrader = hooks::degrader(self.written.degrade.as_ref(), private);
        let kept: Vec<_> = (0..self.lent.len()).map(|at| local(&format!("lent{at}"))).collect();
        let (variables, patterns): (Vec<_>, Vec<_>) = self.lent.iter().map(|it| (&it.variable, &it.pattern)).unzip();

        let (shape, prepare, convert, run) = match self.attribute {
            Attribute::Call => {
                let borrows = quote!(#(let #patterns = &#kept;)*);
                let validator = hooks::validator(self.written.validate.as_ref(), &borrows, private);
                let codec = self.codec();
                (
                    quote!(any_shape),
                    quote!(let #output = #codec;),
                    tail.as_ref().map(|tail| quote!(#private::prompt(#tail))),
                    quote!(#call.answer(#input, #output, #validator, #degrader)),
                )
            }
            Attribute::Embed => {
                let value = blaming(&self.returns.value, &tag);
                (
                    quote!(whole_shape),
                    quote!(let (#vectors, #output) = #private::vectors(#value);),
                    tail.as_ref().map(|tail| quote!(#private::texts(#vectors, #tail))),
                    quote!(#call.embed(#input, #output, #degrader)),
                )
            }
        };
        let convert = convert.unwrap_or_else(|| quote!(#private::absent()));
        // Hooks borrow from one block that owns just the arguments that they name.
        let has_hooks = self.written.validate.is_some() || self.written.degrade.is_some();
        let run = if has_hooks { quote!(async move { #run.await }) } else { run };
        // The body has a block of its own, so that its other locals end before the first await and need not be `Send`.
        let body = if kept.is_empty() {
            quote!(let #input = { #statements #convert };)
        } else {
            quote!(let (#input, #(#kept),*) = { #statements let #input = #convert; (#input, #(#variables),*) };)
        };
        let run = quote!(#route.start(#run));
        let run = if self.blocks { quote!(#private::blocking(#run)) } else { quote!(#run.await) };
        quote! {
            let mut #call = #private::Invocation::new(#site);
            #arguments
            let (#probe, #finish) = #private::returning(#returned);
            let (#tag, #route, #wrap) = #probe.#shape(&mut #call);
            #prepare
            #body
            let #outcome = #run;
            #finish(#outcome.map(#wrap))
        }
    }

    /// In a block, since items are not hygienic.
    fn site(&self) -> TokenStream {
        let Self { private, written, .. } = self;
        let values = written.values.iter().map(|(key, value)| {
            let value = literal::expand(value, private);
            quote!((#key, #value))
        });
        let exemptions = written.keys.exempt.iter().map(|(rule, reason)| quote!((#rule, #reason)));
        let files = self.files.embed(private);
        let registration = register::function(self.attribute, written, self.returns, private);
        quote! {{
            fn path() -> &'static ::core::primitive::str {
                ::core::any::type_name_of_val(&path)
            }
            fn keys() -> #private::Keys {
                #private::keys(&[#(#values),*], &[#(#exemptions),*])
            }
            static SITE: #private::Site = #private::Site { path, keys, files: #files };
            #registration
            &SITE
        }}
    }

    /// The keys that are expressions. They come before the body, which may move what they name.
    fn arguments(&self) -> TokenStream {
        let Self { private, written, checked, .. } = self;
        let [call, kind] = ["call", "kind"].map(local);
        let client = written.client.map(borrowed).map(|client| quote!(#call.client(#client);));
        let key =
            written.idempotency_key.map(borrowed).map(|key| quote!(let #kind = #private::set_key(&mut #call, #key);));
        let key_kind = written.idempotency_key.map(|key| blaming(key, &kind));
        let schema = written.schema.map(|schema| ("schema", schema));
        let setters = written.computed.iter().copied().chain(schema).map(|(key, expr)| {
            let (setter, value) = (format_ident!("set_{key}"), borrowed(expr));
            quote!(#private::#setter(&mut #call, #value);)
        });
        let tools = (!written.tools.is_empty() && !written.lost("context"))
            .then(|| tools::bind(&written.tools, written.context, key_kind.as_ref(), checked, private));
        let toolset = written.toolset.map(borrowed).map(|tools| quote!(#private::set_toolset(&mut #call, #tools);));
        quote!(#client #(#setters)* #key #tools #toolset)
    }

    fn codec(&self) -> TokenStream {
        let Self { private, written, .. } = self;
        let [tag, route] = ["tag", "route"].map(local);
        let (codec, asked_for) = match written.output {
            Some(output) => {
                let (value, asked_for) = (blaming(output, &tag), self.tag_of(output));
                let route = blaming(output, quote!(&#route));
                let codec =
                    quote!({ #private::require_conversion(#route); #private::converting_codec(#value, #asked_for) });
                (codec, quote!(#private::Tag::<#output>::NEW))
            }
            None if written.lost("output") => return quote!(#private::absent()),
            None => {
                let value = blaming(&self.returns.value, &tag);
                (quote!(#private::codec(#value)), quote!(#tag))
            }
        };
        if written.schema.is_some() {
            let asked_for = blaming(written.output.unwrap_or(&self.returns.value), asked_for);
            return quote!({ #private::require_json(#asked_for); #codec });
        }
        match written.entry("allow_truncated").filter(|_| self.checked.must_be_text) {
            Some(entry) => {
                let asked_for = blaming(&entry.key, asked_for);
                quote!({ #private::require_text(#asked_for); #codec })
            }
            None => codec,
        }
    }

    fn tag_of(&self, ty: &syn::Type) -> TokenStream {
        let private = &self.private;
        blaming(ty, quote!(#private::Tag::<#ty>::NEW))
    }
}
