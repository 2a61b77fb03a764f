//! Whether something that is no valid answer was meant as one. If so, a valid value beside it may be a discarded
//! draft. An echo of the schema, a template or a bracket in prose is no such attempt.

use crate::output::shape::{Branch, Kinds, OtherKeys, ShapeId, Shapes};
use crate::output::syntax::{self, Cursor, Fuel, Member, Members, Node, literal};
use crate::types::wrapping;

const TYPE_NAMES: [&str; 14] = [
    "string", "str", "text", "integer", "int", "number", "float", "boolean", "bool", "array", "list", "object", "enum",
    "null",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Similarity {
    Unrelated,
    /// One field of a larger type: an example or a correction.
    Fragment,
    Attempt,
}

/// How much this node itself, not what it holds, looks like a value of the root type.
pub(super) fn similarity(shapes: &Shapes, wrapped: bool, node: Node<'_>) -> Similarity {
    let of_branch = |branch: &Branch| match node {
        Node::Object(members) if branch.takes(Kinds::OBJECT) => of_object(shapes, members, branch),
        Node::List(items) if branch.takes(Kinds::LIST) => {
            attempt_if(items.enumerate().any(|(index, item)| is_data_for(shapes, item, branch.item(index))))
        }
        _ => Similarity::Unrelated,
    };
    let in_wrapper = |(key, value): Member<'_>| key.eq_ignore_ascii_case(wrapping::KEY) && !is_placeholder(value);
    let as_wrapper = attempt_if(wrapped && matches!(node, Node::Object(members) if { members }.any(in_wrapper)));
    shapes.root_branches().iter().map(of_branch).fold(as_wrapper, Ord::max)
}

/// Whether this is a JSON Schema, which a model may repeat before it answers.
pub(super) fn is_schema(node: Node<'_>) -> bool {
    let Node::Object(members) = node else { return false };
    let is_type = |(key, value): Member<'_>| key == "type" && is_placeholder(value);
    let describes_parts = |(key, value): Member<'_>| match key {
        "properties" => value.children().all(|part| matches!(part, Node::Object(_) | Node::Bool(_))),
        key => key == "items" && matches!(value, Node::Object(_)),
    };
    let names_standard = matches!(members.get("$schema"), Some(Node::Text(url)) if url.contains("json-schema.org"));
    { members }.any(is_type)
        && ({ members }.any(describes_parts) || (names_standard && members.get("properties").is_none()))
}

/// Whether text that could not be parsed gives data to a field of the root type.
pub(super) fn holds_fields(shapes: &Shapes, fuel: &Fuel, text: &str) -> bool {
    text.match_indices(':').take_while(|_| !fuel.is_spent()).any(|(colon, _)| {
        let before = text[..colon].trim_end_matches(['"', '\'', '”']);
        let key = &before[before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()..];
        shapes.root_branches().iter().any(|branch| branch.property(key).is_some())
            && syntax::parse(Cursor { rest: &text[colon + 1..], fuel })
                .is_ok_and(|value| !is_placeholder(value.tree.root()))
    })
}

fn attempt_if(condition: bool) -> Similarity {
    if condition { Similarity::Attempt } else { Similarity::Unrelated }
}

fn of_object(shapes: &Shapes, members: Members<'_>, branch: &Branch) -> Similarity {
    if let (OtherKeys::Entries(values), []) = (branch.other_keys, &branch.properties[..]) {
        return attempt_if({ members }.any(|(_, value)| is_data_for(shapes, value, values)));
    }
    let known = members.filter(|(key, _)| branch.property(key).is_some());
    let placeholders = known.clone().filter(|&(_, value)| is_placeholder(value)).count();
    match known.count() - placeholders {
        data if data <= placeholders => Similarity::Unrelated,
        1 if branch.properties.len() > 2 && members.len() > 2 => Similarity::Unrelated,
        1 if branch.properties.len() > 2 => Similarity::Fragment,
        _ => Similarity::Attempt,
    }
}

fn is_data_for(shapes: &Shapes, node: Node<'_>, shape: ShapeId) -> bool {
    let takes = |kinds| shapes.takes(shape, kinds);
    !is_placeholder(node)
        && match node {
            Node::Null => takes(Kinds::NULL),
            Node::Bool(_) => takes(Kinds::BOOL),
            Node::Number(_) => takes(Kinds::NUMBER),
            Node::Text(_) | Node::OpenText(_) => takes(Kinds::STRING),
            Node::Word(_) => takes(Kinds::NUMBER) || takes(Kinds::BOOL),
            Node::List(_) => takes(Kinds::LIST),
            Node::Object(_) => takes(Kinds::OBJECT),
        }
}

/// Whether the only member of an object is a piece of a schema, such as `"required": ["name"]`, and so no wrapper.
pub(super) fn is_keyword((key, value): Member<'_>) -> bool {
    let never_wraps = "required enum const default examples minimum maximum minLength maxLength minItems maxItems \
        uniqueItems multipleOf pattern format anyOf oneOf additionalProperties nullable strict";
    key.starts_with('$')
        || never_wraps.split(' ').any(|keyword| keyword == key)
        || (key == "type" && is_placeholder(value))
        || (key == "properties" && matches!(value, Node::Object(fields) if fields.len() == 0))
}

/// `"..."`, `<title>`, `int`, `"easy|hard"`, or a list or object that starts with one.
fn is_placeholder(node: Node<'_>) -> bool {
    match node {
        Node::Text(text) => {
            matches!(text, "..." | "…")
                || (text.starts_with('<') && text.ends_with('>'))
                || text.contains('|')
                || TYPE_NAMES.iter().any(|name| name.eq_ignore_ascii_case(text))
        }
        Node::Word(word) => literal(word).is_none() && !word.starts_with(|c: char| c.is_ascii_digit()),
        _ => node.children().next().is_some_and(is_placeholder),
    }
}
