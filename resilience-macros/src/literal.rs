//! Reads the value of a plain key, which the checks need in full at compile time.

use proc_macro2::TokenStream;
use quote::quote;
use resilience_policy::Value;
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, ExprUnary, Lit, UnOp};

use crate::entries::{Entry, Given};
use crate::errors::Errors;
use crate::tokens::bare_expr;

/// The keys whose values are ours to name, and so need no quotes. Elsewhere a bare word is likely a constant.
const TAKE_WORDS: [&str; 3] = ["when_busy", "fallback_on", "stop_on"];

pub(crate) fn of(entry: &Entry, errors: &mut Errors) -> Option<Value> {
    match &entry.given {
        Given::Flag => return Some(Value::Bool(true)),
        Given::Expr(expr) => return value(expr, &entry.name, errors),
        Given::Broken => {}
        _ => errors.at(&entry.key, format!("`{0}` is written `{0} = value`", entry.name)),
    }
    None
}

pub(crate) fn is_literal(expr: &Expr) -> bool {
    match bare_expr(expr) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => is_literal(expr),
        other => matches!(other, Expr::Lit(_) | Expr::Array(_)),
    }
}

fn value(expr: &Expr, key: &str, errors: &mut Errors) -> Option<Value> {
    let read = match bare_expr(expr) {
        Expr::Array(list) => {
            let items: Vec<_> = list.elems.iter().map(|item| value(item, key, errors)).collect();
            return items.into_iter().collect::<Option<_>>().map(Value::List);
        }
        Expr::Lit(ExprLit { lit, .. }) => scalar(lit),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => match value(expr, key, errors)? {
            Value::Int(number) => Ok(Value::Int(number.saturating_neg())),
            Value::Float(number) => Ok(Value::Float(-number)),
            _ => Err("only a number can be negative: remove the `-`".to_owned()),
        },
        Expr::Path(word) if TAKE_WORDS.contains(&key) => match word.path.get_ident() {
            Some(word) => Ok(Value::Str(word.unraw().to_string())),
            None => Err(format!("`{key}` takes plain words in lower case, such as `timeout` or `wait`, not a path")),
        },
        _ => Err(format!(
            "`{key}` must be written out, so that the compiler can check it: give a number, a quoted string or a \
             list, not a constant or an expression"
        )),
    };
    read.inspect_err(|message| errors.at(expr, message)).ok()
}

fn scalar(literal: &Lit) -> Result<Value, String> {
    let suffix = literal.suffix();
    let is_number_type =
        suffix.starts_with(['i', 'u', 'f']) && (suffix.ends_with("size") || suffix.ends_with(char::is_numeric));
    match literal {
        Lit::Int(_) | Lit::Float(_) if !suffix.is_empty() && !is_number_type => {
            Err(format!("a duration goes in quotes: write `\"{}\"`", quote!(#literal)))
        }
        Lit::Str(text) => Ok(Value::Str(text.value())),
        Lit::Bool(flag) => Ok(Value::Bool(flag.value)),
        Lit::Int(number) => number.base10_parse().map(Value::Int).map_err(|_| "this number is too large".to_owned()),
        Lit::Float(number) => number.base10_parse().map(Value::Float).map_err(|error| error.to_string()),
        _ => Err("text goes in plain double quotes".to_owned()),
    }
}

/// An expression that makes the same value at run time.
pub(crate) fn expand(value: &Value, private: &TokenStream) -> TokenStream {
    match value {
        Value::Str(text) => quote!(#private::string(#text)),
        Value::Int(number) => quote!(#private::Value::Int(#number)),
        Value::Float(number) => quote!(#private::Value::Float(#number)),
        Value::Bool(flag) => quote!(#private::Value::Bool(#flag)),
        Value::List(items) => {
            let items = items.iter().map(|item| expand(item, private));
            quote!(#private::Value::List(::std::vec![#(#items),*]))
        }
    }
}
