//! The error messages that a model is sent.

use std::fmt::Write;

use jsonschema::ValidationError;
use serde_json::Value;

use crate::output::shape::{Branch, Kinds};
use crate::output::syntax::Node;
use crate::types::excerpt;

const QUOTED_CHARS: usize = 40;
const LISTED_CHOICES: usize = 16;

/// Extends a JSON path by a key.
pub(in crate::output) fn step_into(path: &mut String, key: &str) {
    let shown = excerpt(key, QUOTED_CHARS);
    let _ = if !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_') {
        write!(path, ".{shown}")
    } else {
        write!(path, "[{}]", Value::String(shown))
    };
}

/// The validator's own message, without the whole of a long value.
pub(in crate::output) fn describe(error: &ValidationError<'_>) -> String {
    error.masked_with(quoted(error.instance())).to_string()
}

pub(super) fn short(json: &str) -> String {
    excerpt(json, QUOTED_CHARS)
}

fn quoted(value: &Value) -> String {
    match value {
        Value::Array(_) => "this list".to_owned(),
        Value::Object(_) => "this object".to_owned(),
        scalar => excerpt(&scalar.to_string(), QUOTED_CHARS),
    }
}

pub(super) fn found(node: Node<'_>) -> String {
    match node {
        Node::Null => "null".to_owned(),
        Node::Bool(flag) => flag.to_string(),
        Node::Number(digits) => excerpt(digits, QUOTED_CHARS),
        Node::Text(text) => format!("the string \"{}\"", excerpt(text, QUOTED_CHARS)),
        Node::OpenText(text) | Node::Word(text) => format!("`{}`, which is not JSON", excerpt(text, QUOTED_CHARS)),
        Node::List(_) => "a list".to_owned(),
        Node::Object(_) => "an object".to_owned(),
    }
}

pub(super) fn expected<'f>(branches: impl IntoIterator<Item = &'f Branch>) -> String {
    any_of(branches.into_iter().flat_map(|branch| {
        if let Some(constants) = &branch.constants {
            return constants.values.iter().take(LISTED_CHOICES + 1).map(quoted).collect();
        }
        if branch.kinds == Kinds::ALL {
            return vec!["a JSON value, with any integer within 64 bits".to_owned()];
        }
        let number = if branch.takes(Kinds::FRACTION) { "a number" } else { "a whole number" };
        let names = [
            (Kinds::STRING, "a string"),
            (Kinds::NUMBER, number),
            (Kinds::BOOL, "true or false"),
            (Kinds::LIST, "a list"),
            (Kinds::OBJECT, "an object"),
            (Kinds::NULL, "null"),
        ];
        names.iter().filter(|(kinds, _)| branch.takes(*kinds)).map(|(_, name)| (*name).to_owned()).collect()
    }))
}

pub(super) fn wrong_length(branch: &Branch, length: usize) -> String {
    let (bound, count) = match (branch.min_items, branch.max_items) {
        (min, max) if min == max => ("exactly", min),
        (min, _) if length < min => ("at least", min),
        (_, max) => ("at most", max),
    };
    format!("expected {bound} {count} item{}, found {length}", if count == 1 { "" } else { "s" })
}

pub(super) fn unknown_key(branch: &Branch) -> String {
    let known = branch.properties.iter().map(|property| format!("\"{}\"", property.name));
    format!("this key is not allowed; expected {}", any_of(known))
}

pub(super) fn no_known_key(branch: &Branch) -> String {
    let known = branch.properties.iter().map(|property| format!("\"{}\"", property.name));
    format!("has none of the schema's keys; expected {}", any_of(known))
}

pub(super) fn no_variant(branches: &[Branch]) -> String {
    let first_keys = branches.iter().filter_map(|branch| branch.properties.iter().find(|property| property.required));
    format!(
        "matches no variant; expected an object with the key {}",
        any_of(first_keys.map(|key| format!("\"{}\"", key.name)))
    )
}

/// `a, b or c`, without repeats.
fn any_of(choices: impl Iterator<Item = String>) -> String {
    let mut listed = Vec::new();
    for choice in choices {
        if listed.len() == LISTED_CHOICES {
            listed.push("another that the schema lists".to_owned());
            break;
        } else if !listed.contains(&choice) {
            listed.push(choice);
        }
    }
    match listed.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}
