//! Finds the block that the user wrote, and the expression at its end.
//!
//! `#[async_trait]`, and a `#[tracing::instrument]` above ours, expand first and bury that block in their own code.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ItemFn, Pat, Signature, Stmt};

use crate::errors::Errors;
use crate::tokens::{bare_expr, mentions};

pub(super) fn is_async_trait(signature: &Signature) -> bool {
    signature.asyncness.is_none() && signature.generics.lifetimes().any(|param| param.lifetime.ident == "async_trait")
}

/// What `#[async_trait]` has renamed `self` to, if it has.
pub(super) fn renamed_self(signature: &Signature) -> Option<Ident> {
    let receiver = signature.receiver().filter(|_| is_async_trait(signature))?;
    Some(Ident::new("__self", receiver.self_token.span))
}

/// Calls `edit` on the user's block.
pub(super) fn edit(function: &mut ItemFn, edit: impl FnOnce(&mut Block)) {
    let mut search = Search { edit: Some(edit) };
    if is_async_trait(&function.sig) || mentions(&function.block, INSTRUMENT_MARK) {
        search.visit_block_mut(&mut function.block);
    }
    if let Some(edit) = search.edit {
        edit(&mut function.block);
    }
}

const INSTRUMENT_MARK: &str = "__tracing_attr_fake_return";

struct Search<F> {
    edit: Option<F>,
}

impl<F: FnOnce(&mut Block)> VisitMut for Search<F> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        match wrapped_block(block) {
            Some(inner) => {
                // Wrappers nest, and the user's block is the innermost.
                self.visit_block_mut(inner);
                if let Some(edit) = self.edit.take() {
                    edit(inner);
                }
            }
            None => visit_mut::visit_block_mut(self, block),
        }
    }

    // A nested function may have wrappers of its own.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

fn wrapped_block(block: &mut Block) -> Option<&mut Block> {
    let is_instrumented = matches!(block.stmts.first(), Some(Stmt::Expr(Expr::If(edge), _)) if declares(&edge.then_branch, INSTRUMENT_MARK));
    match block.stmts.as_mut_slice() {
        // `if false { let __tracing_attr_fake_return .. } { BODY }`
        [_, Stmt::Expr(inner, None)] => block_of(inner).filter(|_| is_instrumented),
        // `if let .. { return .. } let __ret: RET = { BODY }; __ret`
        [_, .., Stmt::Local(result), _] => {
            block_of(&mut result.init.as_mut().filter(|_| binds(&result.pat, "__ret"))?.expr)
        }
        _ => None,
    }
}

fn block_of(expr: &mut Expr) -> Option<&mut Block> {
    match expr {
        Expr::Group(group) => block_of(&mut group.expr),
        Expr::Block(inner) => Some(&mut inner.block),
        _ => None,
    }
}

fn declares(block: &Block, name: &str) -> bool {
    matches!(block.stmts.first(), Some(Stmt::Local(local)) if binds(&local.pat, name))
}

fn binds(pattern: &Pat, name: &str) -> bool {
    matches!(pattern, Pat::Type(typed) if matches!(&*typed.pat, Pat::Ident(bound) if bound.ident == name))
}

/// The user's statements, apart from the expression that gives the prompt.
pub(super) struct Body {
    pub(super) statements: TokenStream,
    /// `None` when the body gives no value: it is unfinished, always returns, or was reported.
    pub(super) tail: Option<TokenStream>,
}

impl Body {
    /// `gives` says what the last expression is for.
    pub(super) fn split(block: &Block, gives: &str, errors: &mut Errors) -> Self {
        let Some((last, before)) = block.stmts.split_last() else {
            let message = format!("the body is empty: end it with an expression that gives {gives}");
            errors.push(syn::Error::new(block.brace_token.span.join(), message));
            return Self { statements: TokenStream::new(), tail: None };
        };
        match last {
            // Behind a condition, so that the generated code after it is not unreachable.
            _ if diverges(last) => return Self { statements: quote!(#(#before)* if true { #last }), tail: None },
            Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. }) => {
                return Self { statements: quote!(#(#before)*), tail: Some(last.to_token_stream()) };
            }
            Stmt::Expr(_, Some(semicolon)) | Stmt::Macro(syn::StmtMacro { semi_token: Some(semicolon), .. }) => {
                errors
                    .at(semicolon, format!("the body must end with an expression that gives {gives}: remove this `;`"));
            }
            _ => {
                errors.at(last, format!("the body must end with an expression that gives {gives}: add one after this"))
            }
        }
        Self { statements: quote!(#(#before)* #last), tail: None }
    }
}

fn diverges(statement: &Stmt) -> bool {
    let invoked = match statement {
        Stmt::Macro(statement) => &statement.mac,
        Stmt::Expr(expr, _) => match bare_expr(expr) {
            Expr::Macro(expr) => &expr.mac,
            other => return matches!(other, Expr::Return(_)),
        },
        _ => return false,
    };
    ["todo", "unimplemented", "unreachable", "panic"].iter().any(|name| invoked.path.is_ident(name))
}
