//! Lets `jsonschema` validate a parsed tree in place. A `serde_json::Value` can take a hundred times its text.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity};
use serde_json::{Map, Number, Value};

use crate::output::syntax::number::Decimal;
use crate::output::syntax::{Items, Members, Node};

pub(in crate::output) struct Nodes;

impl json::Json for Nodes {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Node<'_>) -> T) -> T {
        f(Node::Text(string))
    }
}

pub(in crate::output) struct Numeral(Number);

impl json::JsonNumber for Numeral {
    fn as_u64(&self) -> Option<u64> {
        self.0.as_u64()
    }

    fn as_i64(&self) -> Option<i64> {
        self.0.as_i64()
    }

    fn as_f64(&self) -> Option<f64> {
        self.0.as_f64()
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.to_string().into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        Cow::Borrowed(&self.0)
    }
}

fn number(digits: &str) -> Option<Number> {
    digits.parse::<u64>().map(Number::from).or_else(|_| digits.parse()).ok()
}

impl<'a> json::Node<'a, Nodes> for Node<'a> {
    type Object = Members<'a>;
    type Array = Items<'a>;
    type Number = Numeral;

    fn as_object(&self) -> Option<Members<'a>> {
        if let Self::Object(members) = *self { Some(members) } else { None }
    }

    fn as_array(&self) -> Option<Items<'a>> {
        if let Self::List(items) = *self { Some(items) } else { None }
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        if let Self::Text(text) = *self { Some(text.into()) } else { None }
    }

    fn as_number(&self) -> Option<Numeral> {
        if let Self::Number(digits) = self { number(digits).map(Numeral) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Self::Bool(flag) = *self { Some(flag) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    fn is_number(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    fn json_type(&self) -> JsonType {
        match self {
            Self::Null => JsonType::Null,
            Self::Bool(_) => JsonType::Boolean,
            Self::Number(_) => JsonType::Number,
            Self::Text(_) | Self::OpenText(_) | Self::Word(_) => JsonType::String,
            Self::List(_) => JsonType::Array,
            Self::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        equals(*self, expected)
    }

    /// Only errors ask for this, and they never quote a list or object, so those are left empty.
    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match *self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Number(digits) => number(digits).into(),
            Self::Text(text) | Self::OpenText(text) | Self::Word(text) => text.into(),
            Self::List(_) => Value::Array(Vec::new()),
            Self::Object(_) => Value::Object(Map::new()),
        })
    }

    /// Scalars with the same identity are equal, which is all that the validator's memo needs.
    fn identity(&self) -> Option<NodeIdentity> {
        let of = |text: &str, kind: u32| NodeIdentity::tagged(text.as_ptr().addr(), (text.len() as u32) << 2 | kind);
        match *self {
            Self::Null => Some(NodeIdentity::new(0)),
            Self::Bool(flag) => Some(NodeIdentity::new(1 + usize::from(flag))),
            Self::Number(digits) => Some(of(digits, 1)),
            Self::Text(text) | Self::OpenText(text) | Self::Word(text) => Some(of(text, 2)),
            Self::List(_) | Self::Object(_) => self.address().map(NodeIdentity::new),
        }
    }
}

/// Equality as JSON Schema has it for `const` and `enum`.
pub(super) fn equals(node: Node<'_>, expected: &Value) -> bool {
    match (node, expected) {
        (Node::Null, Value::Null) => true,
        (Node::Bool(flag), Value::Bool(expected)) => flag == *expected,
        (Node::Number(digits), Value::Number(_)) => json::cmp::equal(&number(digits).into(), expected),
        (Node::Text(text), Value::String(expected)) => text == expected,
        (Node::List(items), Value::Array(expected)) => {
            items.len() == expected.len() && items.zip(expected).all(|(item, expected)| equals(item, expected))
        }
        (Node::Object(mut members), Value::Object(expected)) => {
            members.len() == expected.len()
                && members.all(|(key, value)| expected.get(key).is_some_and(|expected| equals(value, expected)))
        }
        _ => false,
    }
}

impl<'a> json::Object<'a, Nodes> for Members<'a> {
    type Node = Node<'a>;
    type MemberName = &'a str;
    type MembersIter = Self;

    fn len(&self) -> usize {
        ExactSizeIterator::len(self)
    }

    fn get(&self, key: &String) -> Option<Node<'a>> {
        Members::get(*self, key)
    }

    fn members(&self) -> Self {
        *self
    }
}

impl<'a> json::Array<'a, Nodes> for Items<'a> {
    type Node = Node<'a>;
    type ElementsIter = Self;

    fn len(&self) -> usize {
        ExactSizeIterator::len(self)
    }

    fn elements(&self) -> Self {
        *self
    }

    /// By keyed 64-bit hashes. A collision would only cost a re-ask.
    fn is_unique(&self) -> bool {
        let keys = RandomState::new();
        let mut hashes: Vec<u64> = self.map(|item| hash(item, &keys)).collect();
        hashes.sort_unstable();
        hashes.windows(2).all(|pair| pair[0] != pair[1])
    }
}

fn hash(node: Node<'_>, keys: &RandomState) -> u64 {
    match node {
        Node::Null => keys.hash_one(0),
        Node::Bool(flag) => keys.hash_one((1, flag)),
        Node::Number(digits) => keys.hash_one((2, Decimal::parse(digits).and_then(|number| number.normalized()))),
        Node::Text(text) | Node::OpenText(text) | Node::Word(text) => keys.hash_one((3, text)),
        Node::List(items) => items.fold(4, |sum, item| keys.hash_one((sum, hash(item, keys)))),
        Node::Object(members) => {
            members.map(|(key, value)| keys.hash_one((key, hash(value, keys)))).fold(5, u64::wrapping_add)
        }
    }
}
