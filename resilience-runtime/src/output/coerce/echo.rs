//! Tells an echo of the schema from a value. Small models send one often, and it is a valid value of any type
//! whose fields are optional or are named like keywords, such as `title` and `description`.

use crate::output::shape::{Branch, OtherKeys};
use crate::output::syntax::{Members, Node};

const KEYWORDS: [&str; 10] =
    ["title", "description", "type", "properties", "required", "default", "examples", "format", "items", "name"];

/// Whether the object has both the name and the description of its type, as the head of the schema does.
pub(super) fn repeats_annotations(members: Members<'_>, branch: &Branch) -> bool {
    branch.annotations.len() > 1 && branch.annotations.iter().all(|annotation| repeats(members, annotation))
}

fn repeats(members: Members<'_>, (name, own): &(&str, String)) -> bool {
    matches!(members.get(name), Some(Node::Text(text)) if text == own)
}

pub(in crate::output) fn is_echo(members: Members<'_>, branch: &Branch) -> bool {
    // A keyword that is also a field of the type proves nothing.
    let keyword = |name: &str| members.get(name).filter(|_| branch.property(name).is_none());
    let is_field = |name: &str| branch.property(name).is_some();
    let describes_fields = matches!(keyword("properties"), Some(Node::Object(fields)) if { fields }.any(|it| is_field(it.0)))
        || matches!(keyword("required"), Some(Node::List(names))
            if { names }.any(|name| matches!(name, Node::Text(name) if is_field(name))));
    let says_object = matches!(members.get("type"), Some(Node::Text("object" | "OBJECT")));
    let has_other_keyword =
        ["$schema", "$defs", "additionalProperties"].into_iter().any(|name| keyword(name).is_some());
    if !(describes_fields || says_object || has_other_keyword) {
        return false;
    }
    let repeats = |annotation| repeats(members, annotation);
    let mut keys = members.map(|(key, _)| key);
    if matches!(branch.other_keys, OtherKeys::Entries(_)) && branch.properties.is_empty() {
        // A map or a free value may well be asked to hold some other schema.
        return branch.annotations.iter().any(repeats);
    }
    // Beside real data, a keyword spoils the answer only if a field would take the keyword's value.
    let has_data = keys.any(|key| is_field(key) && !KEYWORDS.contains(&key));
    let takes_keyword = branch.annotations.iter().any(|annotation| is_field(annotation.0) && repeats(annotation))
        || (says_object && is_field("type") && (describes_fields || (has_other_keyword && !has_data)));
    takes_keyword || (describes_fields && !has_data)
}
