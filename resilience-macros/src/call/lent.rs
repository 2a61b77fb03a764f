//! The body's variables that `validate` uses: the parameters of its closure after the first.
//!
//! They are named, not captured, so that a variable of the body never changes what another name in the closure means.

use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Pat, PatIdent, Signature, Stmt};

use crate::errors::Errors;
use crate::tokens::bare_expr;

#[derive(Clone)]
pub(super) struct Lent {
    pub(super) variable: Ident,
    /// The parameter as it was written, with its type if it has one.
    pub(super) pattern: TokenStream,
}

impl Lent {
    pub(super) fn parse(parameter: &Pat, errors: &mut Errors) -> Option<Self> {
        let name = if let Pat::Type(typed) = parameter { &*typed.pat } else { parameter };
        let Pat::Ident(name) = name else {
            let message =
                "a further parameter of `validate` is the name of a variable of the body, as in `|value, ids| ..`";
            errors.at(parameter, message);
            return None;
        };
        Some(Self { variable: name.ident.clone(), pattern: parameter.to_token_stream() })
    }
}

/// Reports the body's variables that the closure uses and does not name, and lends them so that no second error
/// follows.
pub(super) fn forgotten(closure: &Expr, signature: &Signature, body: &Block, errors: &mut Errors) -> Vec<Lent> {
    let (mut in_closure, mut in_body) = (Names::default(), Names::default());
    in_closure.visit_expr_mut(&mut closure.clone());
    signature.inputs.clone().iter_mut().for_each(|input| in_closure.visit_fn_arg_mut(input));
    for statement in &body.stmts {
        if let Stmt::Local(local) = statement {
            in_body.visit_pat_mut(&mut local.pat.clone());
        }
    }
    let is_forgotten = |name: &Ident| in_body.bound.contains(name) && !in_closure.bound.contains(name);
    let lend = |name: Ident| {
        let fix = format!("name it after the value, as in `validate = |value, {name}| ..`");
        errors.at(&name, format!("`{name}` is a variable of the body: to use it here, {fix}"));
        Lent { pattern: name.to_token_stream(), variable: name }
    };
    in_closure.values.into_iter().filter(is_forgotten).map(lend).collect()
}

#[derive(Default)]
struct Names {
    bound: Vec<Ident>,
    /// Those that are used as no function would be, each once.
    values: Vec<Ident>,
}

impl VisitMut for Names {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        self.bound.push(binding.ident.clone());
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let operand = match &*expr {
            Expr::MethodCall(call) => Some(&call.receiver),
            Expr::Field(field) => Some(&field.base),
            Expr::Index(index) => Some(&index.expr),
            Expr::Reference(reference) => Some(&reference.expr),
            _ => None,
        };
        if let Some(Expr::Path(path)) = operand.map(|operand| bare_expr(operand))
            && let Some(name) = path.path.get_ident().filter(|name| !self.values.contains(name))
        {
            self.values.push(name.clone());
        }
        visit_mut::visit_expr_mut(self, expr);
    }
}
