//! Gives a parsed tree the types of the schema, and says by path what cannot be given them.

mod containers;
mod echo;
mod messages;
mod scalars;
mod unions;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use super::ValidationError;
use super::repairs::Repairs;
use super::shape::{Branch, Kinds, ShapeId, Shapes};
use super::syntax::{self, Fuel, MAX_DEPTH, Node, is_blank};
use crate::types::Repair;

pub(super) use echo::is_echo;
pub(super) use messages::{describe, step_into};
pub(super) use unions::Variants;

/// A value with the right types, which has yet to pass the full schema.
pub(super) struct Coerced {
    /// Compact JSON, with each key once.
    pub(super) json: String,
    pub(super) repairs: Repairs,
    /// The JSON says just what the node did.
    pub(super) is_verbatim: bool,
    /// It has keys that are not in the schema, but may be aliases.
    pub(super) may_have_aliases: bool,
    /// It lacks fields, and is a value only if those keys turn out to be their aliases.
    pub(super) needs_aliases: bool,
    /// Some such keys were aliases, and have been renamed.
    pub(super) had_aliases: bool,
}

pub(super) fn coerce(shapes: &Shapes, fuel: &Fuel, node: Node<'_>, shape: ShapeId) -> Option<Coerced> {
    let mut coercer = Coercer::new(shapes, fuel, Mode::Build, String::new());
    coercer.value(node, shape);
    let Coercer { out: json, score: Score { errors, repairs, .. }, respelled, may_have_aliases, needs_aliases, .. } =
        coercer;
    let is_verbatim = repairs.is_empty() && !respelled;
    (errors == 0).then_some(Coerced { json, repairs, is_verbatim, may_have_aliases, needs_aliases, had_aliases: false })
}

/// The JSON of the node at `path`, or all that keeps it from being a value of the root type. `strict` counts repairs
/// as errors.
pub(super) fn explain(
    shapes: &Shapes,
    fuel: &Fuel,
    node: Node<'_>,
    path: &str,
    strict: bool,
) -> Result<String, ValidationError> {
    let mut coercer = Coercer::new(shapes, fuel, Mode::Explain { strict }, path.to_owned());
    coercer.value(node, shapes.root);
    if coercer.score.errors == 0 { Ok(coercer.out) } else { Err(coercer.invalid) }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Write the value. Limits are left to the full schema.
    Build,
    /// Only count how well a union's branch would do.
    Trial,
    /// Write a message for every error.
    Explain { strict: bool },
}

/// How well a node fits a shape.
#[derive(Clone, Copy, Default)]
struct Score {
    errors: usize,
    /// Keys that the type has no use for.
    ignored: usize,
    repairs: Repairs,
    /// A scalar or an encoded value was converted that the schema would have refused as written.
    converted: bool,
    /// A fingerprint of the changes made. Two trials of one node give the same value if theirs agree.
    changes: u64,
}

impl Score {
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
    score: Score,
    /// The JSON so far. A trial writes none, and after an error it is not valid.
    out: String,
    /// Something was written otherwise than it was read, although that was no repair: an alias, or `-0`.
    respelled: bool,
    may_have_aliases: bool,
    needs_aliases: bool,
    depth: usize,
    /// A hash of the way from the root to the current node.
    position: u64,
    /// Kept up only while explaining.
    path: String,
    invalid: ValidationError,
    /// How many nodes have been visited.
    steps: usize,
    /// Settled unions by the address of the node, so that nested ones are not tried again for every outer branch.
    choices: HashMap<(usize, ShapeId), unions::Choice<'s>>,
}

impl<'s> Coercer<'s> {
    fn new(shapes: &'s Shapes, fuel: &'s Fuel, mode: Mode, path: String) -> Self {
        Self {
            shapes,
            fuel,
            mode,
            score: Score::default(),
            out: String::new(),
            respelled: false,
            may_have_aliases: false,
            needs_aliases: false,
            depth: 0,
            position: 0,
            path,
            invalid: ValidationError::default(),
            steps: 0,
            choices: HashMap::new(),
        }
    }

    fn value(&mut self, node: Node<'_>, shape: ShapeId) {
        self.steps += 1;
        if self.mode == Mode::Trial && shape == ShapeId::ANY {
            return;
        }
        let branches = self.shapes.branches(shape);
        let fits = match (node, branches) {
            (Node::Text(text), _) if self.double_encoded(text, shape) => true,
            (_, [branch]) => self.as_branch(node, branch),
            _ => self.as_union(node, shape),
        };
        if !fits {
            self.error(|| format!("expected {}, found {}", messages::expected(branches), messages::found(node)));
        }
    }

    /// Reads the list or object that fills a string, if the shape takes that and not the string.
    fn double_encoded(&mut self, text: &str, shape: ShapeId) -> bool {
        if !self.shapes.takes(shape, Kinds::CONTAINER) {
            return false;
        }
        let inner = text.trim_matches(is_blank);
        let kinds = match inner.as_bytes().first() {
            Some(b'[') => Kinds::LIST,
            Some(b'{') => Kinds::OBJECT,
            _ => return false,
        };
        let branches = self.shapes.branches(shape);
        if !self.shapes.takes(shape, kinds) || branches.iter().any(|branch| scalars::takes_text(branch, text)) {
            return false;
        }
        let Some(decoded) = syntax::parse_whole(inner, self.fuel) else { return false };
        // The addresses of this tree are free for reuse afterwards, so its choices must not outlive it.
        let outer = mem::take(&mut self.choices);
        self.value(decoded.tree.root(), shape);
        self.choices = outer;
        self.score.converted = true;
        self.note_change("decoded");
        self.repair(Repair::DoubleEncoding, || "must be written as JSON, not inside a string".to_owned());
        true
    }

    /// False, with nothing counted, if the node is no value of this sort at all.
    fn as_branch(&mut self, node: Node<'_>, branch: &'s Branch) -> bool {
        match node {
            // The parser has the same limit, but JSON in a string starts its count anew.
            Node::List(_) | Node::Object(_) if self.depth == MAX_DEPTH => {
                self.error(|| format!("is nested more than {MAX_DEPTH} levels deep"));
            }
            Node::List(items) if branch.takes(Kinds::LIST) => self.list(items, branch),
            Node::Object(members) if branch.takes(Kinds::OBJECT) => self.object(members, branch),
            _ => return self.scalar(node, branch),
        }
        true
    }

    fn write(&mut self, write: impl FnOnce(&mut String)) {
        if self.mode != Mode::Trial {
            write(&mut self.out);
        }
    }

    /// Runs `work` on the child at `index`, where `step` extends the path.
    fn below(&mut self, index: usize, step: impl FnOnce(&mut String), work: impl FnOnce(&mut Self)) {
        let (length, position) = (self.path.len(), self.position);
        if let Mode::Explain { .. } = self.mode {
            step(&mut self.path);
        }
        self.position = position.wrapping_add(index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.depth += 1;
        work(self);
        self.depth -= 1;
        self.position = position;
        self.path.truncate(length);
    }

    fn error(&mut self, problem: impl FnOnce() -> String) {
        self.score.errors += 1;
        if let Mode::Explain { .. } = self.mode {
            self.invalid.add(|| (self.path.clone(), problem()));
        }
    }

    fn error_at(&mut self, key: &str, problem: impl FnOnce() -> String) {
        self.below(0, |path| step_into(path, key), |this| this.error(problem));
    }

    /// Counts a repair, which is a problem where local repair is off.
    fn repair(&mut self, repair: Repair, problem: impl FnOnce() -> String) {
        self.score.repairs.add(repair);
        if self.mode == (Mode::Explain { strict: true }) {
            self.error(problem);
        }
    }

    fn note_change(&mut self, outcome: impl Hash) {
        if self.mode == Mode::Trial {
            let mut hasher = DefaultHasher::new();
            (self.position, outcome).hash(&mut hasher);
            self.score.changes = self.score.changes.wrapping_add(hasher.finish());
        }
    }
}
