//! What was written, before any schema gives it a meaning.

use super::number::Decimal;
use super::{Items, Members};

/// A view of one value in a [`Tree`](super::Tree). It keeps repeated keys and a number's digits.
#[derive(Clone, Copy)]
pub(in crate::output) enum Node<'t> {
    Null,
    Bool(bool),
    Number(&'t str),
    Text(&'t str),
    /// A string in which the text ends. Only ever part of a [`Malformed`](super::Malformed) value.
    OpenText(&'t str),
    /// Anything else without quotes, such as `None`, `easy`, `20-25` or `...`.
    Word(&'t str),
    List(Items<'t>),
    Object(Members<'t>),
}

pub(in crate::output) type Member<'t> = (&'t str, Node<'t>);

impl<'t> Node<'t> {
    pub(in crate::output) fn is_container(self) -> bool {
        matches!(self, Self::List(_) | Self::Object(_))
    }

    /// The identity of a list or object, for memo tables.
    pub(in crate::output) fn address(self) -> Option<usize> {
        match self {
            Self::List(items) => Some(items.address()),
            Self::Object(members) => Some(members.address()),
            _ => None,
        }
    }

    /// The items of a list, or the values of an object.
    pub(in crate::output) fn children(mut self) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || match &mut self {
            Self::List(items) => items.next(),
            Self::Object(members) => members.next().map(|(_, value)| value),
            _ => None,
        })
    }

    /// Equality in which `1` is `1.0` and the order of keys is free.
    pub(in crate::output) fn same(self, other: Node<'_>) -> bool {
        match (self, other) {
            (Self::Null, Node::Null) => true,
            (Self::Bool(a), Node::Bool(b)) => a == b,
            (Self::Number(a), Node::Number(b)) => {
                a == b || Decimal::parse(a).zip(Decimal::parse(b)).is_some_and(|(a, b)| a.equals(&b))
            }
            (Self::Text(a), Node::Text(b)) | (Self::Word(a), Node::Word(b)) => a == b,
            (Self::List(a), Node::List(b)) => a.len() == b.len() && a.zip(b).all(|(a, b)| a.same(b)),
            (Self::Object(a), Node::Object(b)) => {
                a.len() == b.len() && a.sorted().into_iter().zip(b.sorted()).all(|(a, b)| a.0 == b.0 && a.1.same(b.1))
            }
            _ => false,
        }
    }

    /// Appends the node as JSON.
    pub(in crate::output) fn write(self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(flag) => out.push_str(if flag { "true" } else { "false" }),
            Self::Number(digits) => out.push_str(digits),
            Self::Text(text) | Self::OpenText(text) | Self::Word(text) => write_string(out, text),
            Self::List(items) => {
                out.push('[');
                for item in items {
                    write_separator(out);
                    item.write(out);
                }
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (key, value) in members {
                    write_key(out, key);
                    value.write(out);
                }
                out.push('}');
            }
        }
    }
}

/// Appends a comma, unless a list or object has just been opened.
pub(in crate::output) fn write_separator(out: &mut String) {
    if !matches!(out.as_bytes().last(), Some(b'[' | b'{')) {
        out.push(',');
    }
}

/// Appends the start of a member, with its comma and colon.
pub(in crate::output) fn write_key(out: &mut String, key: &str) {
    write_separator(out);
    write_string(out, key);
    out.push(':');
}

fn write_string(out: &mut String, text: &str) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.push_str(&serde_json::to_string(text).unwrap_or_default());
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

/// The meaning of `true`, `false` or `null` as other languages spell them.
pub(in crate::output) fn literal(word: &str) -> Option<Node<'static>> {
    if word.eq_ignore_ascii_case("null") || matches!(word, "None" | "undefined") {
        Some(Node::Null)
    } else {
        let named = |flag: &bool| word.eq_ignore_ascii_case(if *flag { "true" } else { "false" });
        [true, false].into_iter().find(named).map(Node::Bool)
    }
}
