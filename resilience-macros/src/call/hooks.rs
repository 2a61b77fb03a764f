//! Turns `validate` and `degrade` into the closures that the runtime takes.
//!
//! Each becomes a plain closure around an `async` block, so that it can await and borrow the function's arguments.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Block, Expr, ExprClosure, Pat, ReturnType, Signature, Stmt};

use super::lent::{self, Lent};
use crate::errors::Errors;
use crate::tokens::{bare_expr, blaming, local};

/// An expression, with the parameter and the result type that it had as a closure.
pub(super) struct Hook {
    parameter: Option<Pat>,
    /// Its further parameters.
    lent: Vec<Lent>,
    result: ReturnType,
    body: Expr,
    as_written: Expr,
}

impl Hook {
    /// `usage` shows how the hook is written. A closure whose parameter is `optional` takes no further ones.
    pub(super) fn parse(expr: &Expr, optional: bool, usage: &str, errors: &mut Errors) -> Option<Self> {
        let Expr::Closure(ExprClosure { inputs_begin, inputs, inputs_end, output, body, .. }) = bare_expr(expr) else {
            let (result, body, as_written) = (ReturnType::Default, expr.clone(), expr.clone());
            return Some(Self { parameter: None, lent: Vec::new(), result, body, as_written });
        };
        if (inputs.len() > 1 && optional) || (inputs.is_empty() && !optional) {
            errors.at(quote!(#inputs_begin #inputs #inputs_end), format!("this closure takes one parameter: {usage}"));
            return None;
        }
        Some(Self {
            parameter: inputs.first().cloned(),
            lent: inputs.iter().skip(1).map(|parameter| Lent::parse(parameter, errors)).collect::<Option<_>>()?,
            result: output.clone(),
            body: unbraced(body).clone(),
            as_written: expr.clone(),
        })
    }

    /// The variables of the function's `body` that the hook uses.
    pub(super) fn lent(&self, signature: &Signature, body: &Block, errors: &mut Errors) -> Vec<Lent> {
        [self.lent.clone(), lent::forgotten(&self.as_written, signature, body, errors)].concat()
    }

    fn annotation(&self) -> Option<TokenStream> {
        match &self.result {
            ReturnType::Type(_, ty) => Some(quote!(: #ty)),
            ReturnType::Default => None,
        }
    }
}

/// A closure with a return type needs its braces, and the compiler would call them unused anywhere else.
fn unbraced(body: &Expr) -> &Expr {
    match body {
        Expr::Block(braced) if braced.label.is_none() && braced.attrs.is_empty() => match &braced.block.stmts[..] {
            [Stmt::Expr(only, None)] => only,
            _ => body,
        },
        _ => body,
    }
}

/// `borrows` are the statements that bind what the body lent.
pub(super) fn validator(hook: Option<&Hook>, borrows: &TokenStream, private: &TokenStream) -> TokenStream {
    let [tag, candidate, value, result, verdict] = ["tag", "candidate", "value", "result", "verdict"].map(local);
    let Some(hook) = hook else { return quote!(#private::no_validator(#tag)) };
    let (body, annotation) = (&hook.body, hook.annotation());
    let check = match &hook.parameter {
        Some(parameter) => quote!(let #parameter = &#value; #body),
        None => quote!((#body)(&#value)),
    };
    let blamed = blaming(body, &result);
    // The result ends before the value moves, since its error may borrow from the value.
    quote! {
        #private::validator(#tag, |#candidate| async {
            let #value = #private::Candidate::into_value(#candidate);
            let #verdict = {
                let #result #annotation = async { #borrows #check }.await;
                #private::verdict(#blamed)
            };
            (#value, #verdict)
        })
    }
}

pub(super) fn degrader(hook: Option<&Hook>, private: &TokenStream) -> TokenStream {
    let [tag, error, value] = ["tag", "error", "value"].map(local);
    let Some(hook) = hook else { return quote!(#private::no_degrader(#tag)) };
    let (body, annotation) = (&hook.body, hook.annotation());
    let parameter = hook.parameter.as_ref().map_or_else(|| quote!(_), ToTokens::to_token_stream);
    let substitute =
        if annotation.is_some() { quote!({ let #value #annotation = #body; #value }) } else { quote!(#body) };
    quote! {
        #private::degrader(#tag, |#error| async {
            let #parameter = ::core::convert::identity(#error);
            #private::substitute(#tag, #substitute)
        })
    }
}
