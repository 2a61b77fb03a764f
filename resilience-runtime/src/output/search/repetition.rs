//! Whether two answers are one answer, given twice.

use crate::output::coerce::Coerced;
use crate::output::shape::{Kinds, OtherKeys, ShapeId, Shapes, only};
use crate::output::syntax::{self, Fuel, Node};
use crate::types::Repair;

/// Merges `second` into `first` if they say the same, and keeps the fuller.
pub(super) fn merge(shapes: &Shapes, fuel: &Fuel, first: &mut Coerced, second: Coerced) -> bool {
    if first.json != second.json {
        // One large answer may be compared with many small ones.
        fuel.spend(first.json.len());
        let (a, b) = (syntax::parse_own(&first.json), syntax::parse_own(&second.json));
        if !covers(shapes, shapes.root, a.root(), b.root()) {
            if !covers(shapes, shapes.root, b.root(), a.root()) {
                return false;
            }
            first.json = second.json;
        }
    }
    first.repairs.merge(second.repairs);
    first.repairs.add(Repair::Repetition);
    !fuel.is_spent()
}

/// Whether `full` is `other`, with at most null fields and keys that the type ignores added to it.
fn covers(shapes: &Shapes, shape: ShapeId, full: Node<'_>, other: Node<'_>) -> bool {
    let branch = |kinds| only(shapes.branches(shape).iter().filter(|branch| branch.takes(kinds)));
    match (full, other) {
        (Node::List(full), Node::List(other)) if let Some(branch) = branch(Kinds::LIST) => {
            let mut pairs = full.zip(other).enumerate();
            full.len() == other.len() && pairs.all(|(at, (full, other))| covers(shapes, branch.item(at), full, other))
        }
        (Node::Object(full), Node::Object(other)) if let Some(branch) = branch(Kinds::OBJECT) => {
            let mut others = other.sorted().into_iter().peekable();
            let is_covered = |(key, full): (&str, Node<'_>)| {
                let field = branch.properties.iter().find(|field| field.name == key);
                match (others.next_if(|(other, _)| *other == key), field) {
                    (Some((_, other)), Some(field)) => covers(shapes, field.shape, full, other),
                    (Some((_, other)), None) => full.same(other),
                    (None, Some(_)) => matches!(full, Node::Null),
                    (None, None) => branch.other_keys == OtherKeys::Ignored,
                }
            };
            full.sorted().into_iter().all(is_covered) && others.next().is_none()
        }
        _ => full.same(other),
    }
}
