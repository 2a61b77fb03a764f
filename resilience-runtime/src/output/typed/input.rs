//! Rewrites a valid value so that serde reads it exactly and in linear time.
//!
//! A decimal gets quotes, since serde would pass a number through a float.
//!
//! serde reads an untagged enum by copying the value and trying each variant in turn. A variant that fails only
//! after it has read a recursive field doubles the work at every level. So scalars go first, where a mismatch shows
//! at once, and a variant that lacks a required field is given that field twice, which serde refuses on sight and the
//! right variant ignores. What is still too costly is refused here. A variant whose fields are all optional would take
//! any object, and is turned away in the same way from one that has none of them.

use crate::output::ValidationError;
use crate::output::coerce::Variants;
use crate::output::shape::{Branch, Kinds, OtherKeys, Property, ShapeId, Shapes};
use crate::output::syntax::{self, Fuel, Items, Members, Node, write_key, write_separator};

/// How many times serde may visit each node, and how many copies of it serde may hold at once.
const MAX_VISITS: u64 = 64;
const MAX_COPIES: u64 = 2;
/// On top of both, so that they never bind a small answer.
const SPARE_NODES: u64 = 1 << 19;

pub(in crate::output) fn needs_preparing(shapes: &Shapes) -> bool {
    let recurses = |branch: &Branch| branch.parts().any(|part| shapes.is_recursive(part));
    shapes
        .all_branches()
        .any(|branch| branch.is_decimal || (branch.is_untagged && (recurses(branch) || takes_any_object(branch))))
}

fn takes_any_object(branch: &Branch) -> bool {
    branch.other_keys == OtherKeys::Ignored
        && !branch.properties.is_empty()
        && branch.properties.iter().all(|property| !property.required)
}

pub(in crate::output) fn for_serde(shapes: &Shapes, json: &str) -> Result<String, ValidationError> {
    let fuel = Fuel::unlimited();
    let mut writer = Writer { shapes, variants: Variants::new(shapes, &fuel), out: String::with_capacity(json.len()) };
    let Cost { nodes, visits, copies } = writer.node(syntax::parse_own(json).root(), shapes.root);
    if visits > nodes * MAX_VISITS + SPARE_NODES || copies > nodes * MAX_COPIES + SPARE_NODES {
        return Err(ValidationError::new("the answer is nested too deeply to be read; give it fewer levels"));
    }
    Ok(writer.out)
}

/// An estimate of serde's work on a value, in nodes.
#[derive(Clone, Copy)]
struct Cost {
    nodes: u64,
    visits: u64,
    /// The most that are held in copies at one time.
    copies: u64,
}

impl Cost {
    const ONE: Self = Self { nodes: 1, visits: 1, copies: 0 };

    fn add(&mut self, child: Self, readings: usize) {
        self.nodes += child.nodes;
        self.visits = self.visits.saturating_add(child.visits.saturating_mul(readings as u64));
        self.copies = self.copies.max(child.copies);
    }
}

struct Writer<'s> {
    shapes: &'s Shapes,
    variants: Variants<'s>,
    out: String,
}

impl<'s> Writer<'s> {
    fn node(&mut self, node: Node<'_>, shape: ShapeId) -> Cost {
        let matters = node.is_container() || matches!(node, Node::Number(_));
        let Some((branch, earlier)) = matters.then(|| self.variants.first_fit(node, shape)).flatten() else {
            node.write(&mut self.out);
            return Cost::ONE;
        };
        let tried = if branch.is_untagged { earlier } else { &[] };
        let mut cost = match node {
            Node::List(items) => self.list(items, branch, tried),
            Node::Object(members) => self.object(members, branch, tried),
            // An earlier variant would take the digits for its string.
            Node::Number(digits) if branch.is_decimal && !tried.iter().any(takes_any_string) && !is_exact(digits) => {
                Node::Text(digits).write(&mut self.out);
                Cost::ONE
            }
            _ => {
                node.write(&mut self.out);
                Cost::ONE
            }
        };
        if branch.is_untagged {
            cost.visits = cost.visits.saturating_add(cost.nodes);
            cost.copies += cost.nodes;
        }
        cost
    }

    fn list(&mut self, items: Items<'_>, branch: &Branch, tried: &[Branch]) -> Cost {
        let mut cost = Cost::ONE;
        self.out.push('[');
        for (index, item) in items.enumerate() {
            let reads_it = |other: &&Branch| {
                other.takes(Kinds::LIST)
                    && index < other.max_items
                    && self.descends(item, other.item(index))
                    && !items.take(index.min(8)).enumerate().any(|(at, item)| self.mismatches(item, other.item(at)))
            };
            let readings = 1 + tried.iter().filter(reads_it).count();
            write_separator(&mut self.out);
            cost.add(self.node(item, branch.item(index)), readings);
        }
        self.out.push(']');
        cost
    }

    fn object(&mut self, members: Members<'_>, branch: &Branch, tried: &[Branch]) -> Cost {
        // The order of a map's entries is data.
        let reorders = !tried.is_empty() && !matches!(branch.other_keys, OtherKeys::Entries(_));
        let mut slow: Vec<&Branch> = tried.iter().filter(|other| other.takes(Kinds::OBJECT)).collect();
        slow.retain(|other| { members }.any(|(key, value)| self.descends(value, other.member(key))));
        let is_late = |key: &str, value: Node<'_>, slow: &[&Branch]| {
            reorders && slow.iter().any(|other| self.descends(value, other.member(key)))
        };
        let late: Vec<bool> = members.map(|(key, value)| is_late(key, value, &slow)).collect();
        slow.retain(|other| {
            let mut early = members.zip(&late).filter(|(_, late)| reorders && !**late);
            !early.any(|((key, value), _)| self.refuses(other, key, value))
        });
        self.out.push('{');
        let is_unrelated = |other: &&Branch| {
            takes_any_object(other) && members.len() > 0 && { members }.all(|(key, _)| other.property(key).is_none())
        };
        for other in tried.iter().filter(is_unrelated).filter(|_| branch.other_keys == OtherKeys::Ignored) {
            self.write_decoy(other.properties.iter().find(|it| branch.property(&it.name).is_none()));
        }
        slow.retain(|other| {
            let mut missing = other.properties.iter().filter(|it| it.required && members.get(&it.name).is_none());
            let decoy =
                missing.find(|it| branch.other_keys == OtherKeys::Ignored && branch.property(&it.name).is_none());
            self.write_decoy(decoy);
            decoy.is_none()
        });
        let mut cost = Cost::ONE;
        for turn in [false, true] {
            for ((key, value), _) in members.zip(&late).filter(|(_, late)| **late == turn) {
                let readings = 1 + slow.iter().filter(|other| self.descends(value, other.member(key))).count();
                write_key(&mut self.out, key);
                cost.add(self.node(value, branch.member(key)), readings);
            }
        }
        self.out.push('}');
        cost
    }

    /// Writes a field twice, so that serde refuses any variant that has it.
    fn write_decoy(&mut self, decoy: Option<&Property>) {
        for property in decoy.into_iter().chain(decoy) {
            write_key(&mut self.out, &property.name);
            self.out.push_str("null");
        }
    }

    /// Whether serde may go deep into the node when it tries this shape.
    fn descends(&self, node: Node<'_>, shape: ShapeId) -> bool {
        node.is_container() && self.shapes.is_recursive(shape) && !self.mismatches(node, shape)
    }

    /// Whether serde fails at this member when it tries the branch.
    fn refuses(&self, branch: &Branch, key: &str, value: Node<'_>) -> bool {
        (branch.other_keys == OtherKeys::Forbidden && branch.property(key).is_none())
            || self.mismatches(value, branch.member(key))
    }

    /// Whether the node is of the wrong type, or is none of an enum's labels.
    fn mismatches(&self, node: Node<'_>, shape: ShapeId) -> bool {
        let kinds = match node {
            Node::Null => Kinds::NULL,
            Node::Bool(_) => Kinds::BOOL,
            Node::Number(digits) if digits.contains(['.', 'e', 'E']) => Kinds::FRACTION,
            Node::Number(_) => Kinds::INTEGER,
            Node::Text(_) | Node::OpenText(_) | Node::Word(_) => Kinds::STRING,
            Node::List(_) => Kinds::LIST,
            Node::Object(_) => Kinds::OBJECT,
        };
        let takes =
            |branch: &Branch| branch.takes(kinds) && branch.constants.as_ref().is_none_or(|all| all.contains(node));
        !self.shapes.branches(shape).iter().any(takes)
    }
}

fn takes_any_string(branch: &Branch) -> bool {
    branch.takes(Kinds::STRING) && branch.constants.is_none() && !branch.is_token
}

/// Whether the digits come back from an integer or a float as they were. Such a number stays one, since a decimal
/// can be set up to take only numbers.
fn is_exact(digits: &str) -> bool {
    digits.parse::<i64>().is_ok() || digits.parse::<f64>().is_ok_and(|float| float.to_string() == digits)
}
