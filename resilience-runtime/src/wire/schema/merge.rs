//! Resolves the intersections that schemars writes for flattened fields and internally tagged enums, which no
//! dialect has.

use serde_json::Value;

use super::{Node, referent};

const STRUCTURE: [&str; 6] = ["properties", "required", "additionalProperties", "anyOf", "oneOf", "allOf"];

/// An equal schema with no `allOf`, and with no structure beside a `$ref` or a union. `oneOf` becomes `anyOf`.
pub(super) fn flatten(mut node: Node, definitions: &Node) -> Option<Node> {
    // Each round resolves one level, and a definition that includes itself would never end.
    for _ in 0..16 {
        if let Some(Value::Array(parts)) = node.shift_remove("allOf") {
            node = parts.iter().try_fold(node, |node, part| intersect(node, part.as_object()?.clone()))?;
        } else if node.contains_key("$ref") && STRUCTURE.iter().any(|keyword| node.contains_key(*keyword)) {
            let target = definitions.get(referent(&node)?)?.as_object()?.clone();
            node.shift_remove("$ref");
            node = intersect(node, target)?;
        } else {
            return distribute(node);
        }
    }
    None
}

/// Moves whatever stands beside a union into each of its branches.
fn distribute(mut node: Node) -> Option<Node> {
    let Some(Value::Array(mut branches)) = take_union(&mut node) else { return Some(node) };
    let (mut outer, shared): (Node, Node) = node.into_iter().partition(|(keyword, _)| is_annotation(keyword));
    if !shared.is_empty() {
        let with_shared = |branch: &Value| intersect(shared.clone(), branch.as_object()?.clone()).map(Value::Object);
        branches = branches.iter().map(with_shared).collect::<Option<_>>()?;
    }
    outer.insert("anyOf".to_owned(), branches.into());
    Some(outer)
}

fn take_union(node: &mut Node) -> Option<Value> {
    node.shift_remove("oneOf").or_else(|| node.shift_remove("anyOf"))
}

/// What both schemas accept, if that is simple to write.
fn intersect(mut node: Node, mut other: Node) -> Option<Node> {
    let has_union = |node: &Node| node.contains_key("oneOf") || node.contains_key("anyOf");
    if has_union(&node) && has_union(&other) {
        let Value::Array(branches) = take_union(&mut node)? else { return None };
        let union = Node::from_iter([("anyOf".to_owned(), take_union(&mut other)?)]);
        let crossed = |branch: &Value| intersect(branch.as_object()?.clone(), union.clone()).map(Value::Object);
        node.insert("anyOf".to_owned(), branches.iter().map(crossed).collect::<Option<_>>()?);
    }
    for (keyword, theirs) in other {
        match (node.get_mut(&keyword), theirs) {
            (None, theirs) => _ = node.insert(keyword, theirs),
            (Some(Value::Object(ours)), Value::Object(theirs)) if keyword == "properties" => {
                for (name, schema) in theirs {
                    if *ours.entry(name).or_insert_with(|| schema.clone()) != schema {
                        return None;
                    }
                }
            }
            (Some(Value::Array(ours)), Value::Array(mut theirs)) if keyword == "required" || keyword == "allOf" => {
                theirs.retain(|member| !ours.contains(member));
                ours.append(&mut theirs);
            }
            (Some(ours), theirs) if *ours == theirs || is_annotation(&keyword) => {}
            _ => return None,
        }
    }
    Some(node)
}

fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "examples" | "deprecated" | "readOnly" | "writeOnly")
}
