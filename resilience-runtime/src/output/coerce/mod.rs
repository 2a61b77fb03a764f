//! Gives a parsed tree the types of the schema, and says by path what cannot be given them.

mod containers;
mod scalars;
mod unions;
mod wording;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr;

use serde_json::Value;

use super::Complaint;
use super::repairs::Repairs;
use super::shape::{Form, Kinds, ShapeId, Shapes};
use super::syntax::{Fuel, MAX_DEPTH, Node};
use crate::types::Repair;

pub(super) use wording::{describe, step_into};

/// A value with the right types, which has yet to pass the full schema.
pub(super) struct Coerced {
    pub(super) value: Value,
    pub(super) repairs: Repairs,
}

pub(super) fn coerce(shapes: &Shapes, fuel: &Fuel, node: &Node<'_>, shape: ShapeId) -> Option<Coerced> {
    let mut coercer = Coercer::new(shapes, fuel, Mode::Build, String::new());
    let value = coercer.value(node, shape);
    (coercer.tally.errors == 0).then_some(Coerced { value, repairs: coercer.tally.repairs })
}

/// All that keeps the node at `path` from being a value of the root type. `strict` counts repairs among that.
pub(super) fn explain(
    shapes: &Shapes,
    fuel: &Fuel,
    node: &Node<'_>,
    path: &str,
    strict: bool,
) -> Result<Value, Complaint> {
    let mut coercer = Coercer::new(shapes, fuel, Mode::Explain { strict }, path.to_owned());
    let value = coercer.value(node, shapes.root);
    if coercer.tally.errors == 0 { Ok(value) } else { Err(coercer.complaint) }
}

/// Equality in which `1` is `1.0` and the order of keys is free.
pub(super) fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => {
            let (float, integer) = if a.is_f64() { (a, b) } else { (b, a) };
            float.as_f64().is_some_and(|float| float.fract() == 0.0 && Some(float as i128) == integer.as_i128())
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Make the value. Limits are left to the full schema.
    Build,
    /// Only count how well a union's form would do.
    Trial,
    /// Word every error.
    Explain { strict: bool },
}

/// How well a node went into a shape.
#[derive(Clone, Copy, Default)]
struct Tally {
    errors: usize,
    /// Keys that the type has no use for.
    ignored: usize,
    repairs: Repairs,
    /// A scalar or an encoded value was converted that the schema would have refused as written.
    converted: bool,
    /// A fingerprint of the changes made. Two trials of one node give the same value if theirs agree.
    changes: u64,
}

impl Tally {
    fn merge(&mut self, other: Self) {
        self.errors += other.errors;
        self.ignored += other.ignored;
        self.repairs.merge(other.repairs);
        self.converted |= other.converted;
        self.changes = self.changes.wrapping_add(other.changes);
    }
}

struct Coercer<'s> {
    shapes: &'s Shapes,
    fuel: &'s Fuel,
    mode: Mode,
    tally: Tally,
    depth: usize,
    /// Kept up only while explaining.
    path: String,
    complaint: Complaint,
    /// Settled unions by the address of the node, so that nested ones are not tried again for every outer form.
    choices: HashMap<(usize, ShapeId), unions::Choice<'s>>,
}

impl<'s> Coercer<'s> {
    fn new(shapes: &'s Shapes, fuel: &'s Fuel, mode: Mode, path: String) -> Self {
        let (tally, complaint, choices) = Default::default();
        Self { shapes, fuel, mode, tally, depth: 0, path, complaint, choices }
    }

    /// After an error, what is returned only holds the place.
    fn value(&mut self, node: &Node<'_>, shape: ShapeId) -> Value {
        if self.mode == Mode::Trial && shape == ShapeId::ANY {
            return Value::Null;
        }
        let forms = self.shapes.forms(shape);
        let value = match forms {
            [form] => self.as_form(node, form),
            _ => self.as_union(node, shape),
        };
        value.unwrap_or_else(|| {
            self.error(|| format!("expected {}, found {}", wording::expected(forms), wording::found(node)));
            Value::Null
        })
    }

    /// `None`, with nothing counted, if the node is no value of this sort at all.
    fn as_form(&mut self, node: &Node<'_>, form: &'s Form) -> Option<Value> {
        match node {
            // The parser has the same limit, but JSON in a string starts its count anew.
            Node::List(_) | Node::Object(_) if self.depth == MAX_DEPTH => {
                self.error(|| format!("is nested more than {MAX_DEPTH} levels deep"));
                Some(Value::Null)
            }
            Node::List(items) => form.takes(Kinds::LIST).then(|| self.list(items, form)),
            Node::Object(members) => form.takes(Kinds::OBJECT).then(|| self.object(members, form)),
            Node::Text(text) if form.takes(Kinds::CONTAINER) && !form.takes(Kinds::STRING) => {
                let Some(decoded) = text.decoded(self.fuel) else { return self.scalar(node, form) };
                let value = self.as_form(decoded, form)?;
                self.tally.converted = true;
                self.note_change(node, "decoded");
                self.repair(Repair::DoubleEncoding, || "must be written as JSON, not inside a string".to_owned());
                Some(value)
            }
            _ => self.scalar(node, form),
        }
    }

    /// Runs `work` one level down, where `step` extends the path.
    fn below<T>(&mut self, step: impl FnOnce(&mut String), work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        if let Mode::Explain { .. } = self.mode {
            step(&mut self.path);
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        self.path.truncate(length);
        outcome
    }

    fn error(&mut self, problem: impl FnOnce() -> String) {
        self.tally.errors += 1;
        if let Mode::Explain { .. } = self.mode {
            self.complaint.add(|| (self.path.clone(), problem()));
        }
    }

    /// Counts a repair, which is a problem where local repair is off.
    fn repair(&mut self, repair: Repair, problem: impl FnOnce() -> String) {
        self.tally.repairs.add(repair);
        if self.mode == (Mode::Explain { strict: true }) {
            self.error(problem);
        }
    }

    fn note_change(&mut self, node: &Node<'_>, outcome: impl Hash) {
        if self.mode == Mode::Trial {
            let mut hasher = DefaultHasher::new();
            (address(node), outcome).hash(&mut hasher);
            self.tally.changes = self.tally.changes.wrapping_add(hasher.finish());
        }
    }
}

fn address(node: &Node<'_>) -> usize {
    ptr::from_ref(node).addr()
}
