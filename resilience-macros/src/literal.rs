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
const TAKE_WORDS: [&str; 4] = ["when_busy", "fallback_on", "stop_on", "input_type"];
/// The keys that hold names of the user's, each with a value.
const TABLES: [&str; 2] = ["body", "headers"];

pub(crate) fn of(entry: &Entry, errors: &mut Errors) -> Option<Value> {
    match &entry.given {
        Given::Flag => return Some(Value::Bool(true)),
        Given::Expr(expr) => return value(expr, &entry.name, errors),
        Given::Nested(fields) if TABLES.contains(&entry.name.as_str()) => return table(fields, &entry.name, errors),
        Given::Broken => {}
        _ => errors.at(&entry.key, format!("`{0}` is written `{0} = value`", entry.name)),
    }
    None
}

/// A header's hyphens are written as underscores, since its name must be an identifier here.
fn table(fields: &[Entry], key: &str, errors: &mut Errors) -> Option<Value> {
    let field = |field: &Entry| {
        let value = match &field.given {
            Given::Nested(inner) => table(inner, key, errors),
            Given::Expr(expr) if !is_literal(expr) => {
                let message = format!(
                    "a value in `{key}(..)` must be written out: to compute one, write `{key} = json!({{ .. }})`"
                );
                errors.at(expr, message);
                None
            }
            _ => of(field, errors),
        };
        Some((if key == "headers" { field.name.replace('_', "-") } else { field.name.clone() }, value?))
    };
    let fields: Vec<_> = fields.iter().map(field).collect();
    fields.into_iter().collect::<Option<_>>().map(Value::Table)
}

pub(crate) fn is_literal(expr: &Expr) -> bool {
    match bare_expr(expr) {
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => is_literal(expr),
        Expr::Array(list) => list.elems.iter().all(is_literal),
        other => matches!(other, Expr::Lit(_)),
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
        Value::Table(fields) => {
            let fields = fields.iter().map(|(name, value)| {
                let value = expand(value, private);
                quote!((::std::string::String::from(#name), #value))
            });
            quote!(#private::Value::Table(::std::vec![#(#fields),*]))
        }
        Value::Null => quote!(#private::Value::Null),
    }
}
