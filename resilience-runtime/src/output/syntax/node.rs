//! What was written, before any schema gives it a meaning.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;

use super::{Fuel, is_blank, parse_whole};

/// Unlike a [`Value`], this keeps repeated keys and the digits of a number.
#[derive(Debug)]
pub(in crate::output) enum Node<'a> {
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(Text<'a>),
    /// A string in which the text ends. Only ever part of a [`Broken`](super::Broken) value.
    OpenText(Cow<'a, str>),
    /// Anything else without quotes, such as `None`, `easy`, `20-25` or `...`.
    Word(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Object(Vec<Member<'a>>),
}

pub(in crate::output) type Member<'a> = (Cow<'a, str>, Node<'a>);

#[derive(Debug)]
pub(in crate::output) struct Text<'a> {
    pub(in crate::output) content: Cow<'a, str>,
    decoded: OnceCell<Option<Box<Node<'static>>>>,
}

impl Text<'_> {
    /// The list or object that fills this string. Parsed once, so that it keeps its address.
    pub(in crate::output) fn decoded(&self, fuel: &Fuel) -> Option<&Node<'static>> {
        let decode = || {
            let inner = Some(self.content.trim_matches(is_blank)).filter(|inner| inner.starts_with(['{', '[']))?;
            Some(Box::new(parse_whole(inner, fuel)?.node.into_owned()))
        };
        self.decoded.get_or_init(decode).as_deref()
    }
}

impl<'a> Node<'a> {
    pub(in crate::output) fn text(content: Cow<'a, str>) -> Self {
        Self::Text(Text { content, decoded: OnceCell::new() })
    }

    pub(in crate::output) fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Object(_))
    }

    /// The items of a list, or the values of an object.
    pub(in crate::output) fn children(&self) -> impl Iterator<Item = &Self> {
        let (items, members): (&[Self], &[Member<'a>]) = match self {
            Self::List(items) => (items, &[]),
            Self::Object(members) => (&[], members),
            _ => (&[], &[]),
        };
        items.iter().chain(members.iter().map(|(_, value)| value))
    }

    fn into_owned(self) -> Node<'static> {
        let own = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Node::Null,
            Self::Bool(flag) => Node::Bool(flag),
            Self::Number(digits) => Node::Number(own(digits)),
            Self::Text(text) => Node::text(own(text.content)),
            Self::OpenText(text) => Node::OpenText(own(text)),
            Self::Word(word) => Node::Word(own(word)),
            Self::List(items) => Node::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(members) => {
                Node::Object(members.into_iter().map(|(key, value)| (own(key), value.into_owned())).collect())
            }
        }
    }
}

/// The meaning of `true`, `false` or `null` as other languages spell them.
pub(in crate::output) fn literal(word: &str) -> Option<Value> {
    if word.eq_ignore_ascii_case("null") || matches!(word, "None" | "undefined") {
        Some(Value::Null)
    } else {
        let named = |flag: &bool| word.eq_ignore_ascii_case(if *flag { "true" } else { "false" });
        [true, false].into_iter().find(named).map(Value::Bool)
    }
}
