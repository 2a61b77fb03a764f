//! `#[llm_call]` and `#[llm_embed]`: the body becomes the input of one call into the runtime.

mod body;
mod check;
mod expand;
mod hooks;
mod keys;
mod lent;
mod register;
mod returns;
mod system;
mod tools;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Stmt, parse_quote};

use self::body::Body;
use self::expand::Call;
use self::keys::Written;
use self::returns::Returns;
use crate::errors::Errors;
use crate::file::Files;
use crate::{entries, function, tokens};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attribute {
    Call,
    Embed,
}

impl Attribute {
    fn name(self) -> &'static str {
        match self {
            Self::Call => "llm_call",
            Self::Embed => "llm_embed",
        }
    }

    fn input(self) -> &'static str {
        match self {
            Self::Call => "the prompt",
            Self::Embed => "the text to embed",
        }
    }
}

pub(crate) fn expand(attribute: Attribute, mut keys: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = match function::parse(attribute.name(), &item) {
        Ok(function) => function,
        Err(refusal) => return refusal,
    };
    if let Some(name) = body::renamed_self(&function.sig) {
        keys = tokens::rename_self(keys, &name);
    }
    let mut errors = Errors::default();
    let mut entries = entries::parse(keys, &mut errors);
    let private = entries::take_private_path(&mut entries, &mut errors);
    let written = Written::read(attribute, &entries, &mut errors);
    let returns = Returns::of(&function.sig);

    let signature = function.sig.clone();
    let blocks = signature.asyncness.is_none() && !body::is_async_trait(&signature);
    system::check(&written, &function.sig, &mut errors);
    let files = Files::find();
    let checked = check::policy(attribute, &written, &returns, &function.sig, &files, &mut errors);

    body::edit(&mut function, |block| {
        let body = Body::split(block, attribute.input(), &mut errors);
        let lent = written.validate.as_ref().map(|hook| hook.lent(&signature, block, &mut errors)).unwrap_or_default();
        let (written, returns, checked, files) = (&written, &returns, &checked, &files);
        let call = Call { attribute, written, returns, checked, files, private, lent, blocks };
        let expansion = if tokens::mentions(&returns.whole, "impl") {
            errors.at(&returns.whole, "the answer and the error must have types with names: replace the `impl Trait`");
            None
        } else {
            Some(call.expand(&body))
        };
        let statements = quote!(#errors #expansion);
        block.stmts = vec![Stmt::Expr(Expr::Verbatim(statements), None)];
    });
    if let Some(description) = &checked.description {
        // Indented as `///` lines are, so that rustdoc strips the same margin from both.
        let section = format!("\n# Resilience policy\n\n{description}");
        let text: String = section.lines().flat_map(|line| ["\n ", line]).collect();
        function.attrs.push(parse_quote!(#[doc = #text]));
    }
    function.into_token_stream()
}

#[cfg(test)]
mod tests {
    use quote::quote;
    use syn::ItemFn;

    use super::*;

    #[test]
    fn the_policy_follows_the_functions_own_documentation() {
        let keys = quote!(model = "openai/one", fallback = ["gemini/two"], retries = 1, deadline = "20s");
        let item = quote! {
            /// Greets.
            async fn greet() -> Result<String, Error> { "hi" }
        };
        let function: ItemFn = syn::parse2(expand(Attribute::Call, keys, item)).unwrap();
        let docs: Vec<_> = function.attrs.iter().map(|doc| doc.to_token_stream().to_string()).collect();
        let [own, policy] = docs.as_slice() else { panic!("{docs:?}") };
        assert!(own.contains("Greets."));
        for expected in ["# Resilience policy", "`openai/one`", "`gemini/two`", "6 requests and 20 seconds"] {
            assert!(policy.contains(expected), "{policy}");
        }
    }
}
