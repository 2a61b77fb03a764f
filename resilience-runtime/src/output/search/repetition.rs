//! Whether two answers are one answer, given twice.

use serde_json::Value;

use crate::output::coerce::{Coerced, same};
use crate::output::shape::{Kinds, OtherKeys, ShapeId, Shapes, only};
use crate::types::Repair;

/// Folds `second` into `first` if they say the same, and keeps the fuller.
pub(super) fn merge(shapes: &Shapes, first: &mut Coerced, second: Coerced) -> bool {
    if !covers(shapes, shapes.root, &first.value, &second.value) {
        if !covers(shapes, shapes.root, &second.value, &first.value) {
            return false;
        }
        first.value = second.value;
    }
    first.repairs.merge(second.repairs);
    first.repairs.add(Repair::Repetition);
    true
}

/// Whether `full` is `other`, with at most null fields and keys that the type ignores added to it.
fn covers(shapes: &Shapes, shape: ShapeId, full: &Value, other: &Value) -> bool {
    let form = |kinds| only(shapes.forms(shape).iter().filter(|form| form.takes(kinds)));
    match (full, other) {
        (Value::Array(full), Value::Array(other)) if let Some(form) = form(Kinds::LIST) => {
            let mut pairs = full.iter().zip(other).enumerate();
            full.len() == other.len() && pairs.all(|(at, (full, other))| covers(shapes, form.item(at), full, other))
        }
        (Value::Object(full), Value::Object(other)) if let Some(form) = form(Kinds::OBJECT) => {
            let is_in_full = |(key, other): (&String, &Value)| {
                let field = form.properties.iter().find(|field| field.name == *key);
                full.get(key).is_some_and(|full| {
                    field.map_or_else(|| same(full, other), |field| covers(shapes, field.shape, full, other))
                })
            };
            // `full` is not walked, since one large answer may be held against many small ones.
            let added = form.properties.iter().filter(|field| !other.contains_key(&field.name));
            let mut added = added.filter_map(|field| full.get(&field.name));
            let adds_entries =
                form.other_keys != OtherKeys::Ignored && full.len() != other.len() + added.clone().count();
            !adds_entries && added.all(Value::is_null) && other.iter().all(is_in_full)
        }
        _ => same(full, other),
    }
}
