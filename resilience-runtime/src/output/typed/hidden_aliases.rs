//! Finds the aliases that a probe cannot reach: in flattened structs, tagged and untagged enums, and tuples.
//!
//! serde refuses a field that is given twice, under any of its names. So a key that the schema does not have is an
//! alias if doubling it makes serde call a property a duplicate. An untagged enum hides that message, so it also counts
//! that the answer passes with either the key or the property, and fails with both.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::output::Reader;
use crate::output::coerce::{Variants, coerce};
use crate::output::shape::{Branch, Property, ShapeId};
use crate::output::syntax::{self, Fuel, Node, Tree};

/// A range of the JSON, and the text to put there.
type Edit = (Range<usize>, String);

/// A key that the schema does not have, in the objects of one form.
struct Unknown<'t, 's> {
    key: &'t str,
    branch: &'s Branch,
    /// The value at its first place.
    value: Node<'t>,
    /// Where the key's opening quote stands, each time.
    places: Vec<u32>,
}

/// Only this many different keys are tested, and an answer with more is refused if any is an alias.
const MAX_KEYS: usize = 64;

/// Not every key could be tested, so one may be an alias that would escape its field's constraints.
pub(in crate::output) struct TooManyKeys;

/// The JSON with its aliases replaced, which must then be coerced again; `None` if it has none.
pub(in crate::output) fn resolve_aliases(reader: &Reader, json: &str) -> Result<Option<String>, TooManyKeys> {
    let Some(dry_run) = reader.dry_run else { return Ok(None) };
    let (shapes, fuel, tree) = (&reader.shapes, &Fuel::for_probing(json), syntax::parse_own(json));
    let mut walk =
        Walk { tree: &tree, variants: Variants::new(shapes, fuel), unknown: Vec::new(), surplus: Vec::new() };
    walk.node(tree.root(), shapes.root);
    let Walk { unknown, surplus, .. } = walk;
    let run = |edits: Vec<Edit>| {
        fuel.spend(json.len());
        let json = Some(edits).filter(|_| !fuel.is_spent()).map(|edits| edited(json, edits)).ok_or(String::new())?;
        let json =
            if reader.prepares_input { super::for_serde(shapes, &json).map_err(|_| String::new())? } else { json };
        dry_run(&json).map_err(|error| super::message(&error))
    };
    // Usually none is an alias, and one run shows it.
    let doubled = |key: &Unknown<'_, '_>| key.added(key.key, key.value);
    if run(unknown.iter().map(doubled).chain(surplus.iter().cloned()).collect()).is_ok() {
        return Ok(None);
    }
    let as_written = run(Vec::new());
    let passes = as_written.is_ok();
    let mut edits = Vec::new();
    for key in unknown.iter().filter(|key| !passes || run(vec![doubled(key)]).is_err()) {
        let properties = || key.branch.properties.iter();
        // serde reads the first copy before it meets the second, so that one needs its repairs.
        let repaired = properties().filter_map(|property| coerce(shapes, fuel, key.value, property.shape));
        let repaired: BTreeSet<String> = repaired.map(|repaired| repaired.json).collect();
        let outcomes = repaired.iter().map(|json| run(vec![key.added(key.key, syntax::parse_own(json).root())]));
        let mut errors = outcomes.chain(passes.then(|| run(vec![doubled(key)]))).filter(|it| *it != as_written);
        let named = errors.find_map(|outcome| {
            let error = outcome.err()?;
            let name = error.strip_prefix("duplicate field `")?.strip_suffix('`')?;
            properties().find(|property| property.name == name)
        });
        let is_interchangeable = |property: &&Property| {
            passes
                && run(key.renamed(&property.name).take(1).collect()).is_ok()
                && run(vec![key.added(&property.name, key.value)]).is_err()
        };
        if let Some(property) = named.or_else(|| properties().find(is_interchangeable)) {
            edits.extend(key.renamed(&property.name));
        }
    }
    if fuel.is_spent() || (passes && !surplus.is_empty() && run(surplus).is_err()) {
        return Err(TooManyKeys);
    }
    Ok((!edits.is_empty()).then(|| edited(json, edits)))
}

impl Unknown<'_, '_> {
    /// The edit that puts a member before the key's first place.
    fn added(&self, name: &str, value: Node<'_>) -> Edit {
        copy_before(self.places[0] as usize, name, value)
    }

    fn renamed(&self, name: &str) -> impl Iterator<Item = Edit> {
        let mut quoted = String::new();
        Node::Text(name).write(&mut quoted);
        self.places.iter().map(move |&at| (at as usize..at as usize + self.key.len() + 2, quoted.clone()))
    }
}

fn copy_before(at: usize, name: &str, value: Node<'_>) -> Edit {
    let mut member = String::new();
    Node::Text(name).write(&mut member);
    member.push(':');
    value.write(&mut member);
    member.push(',');
    (at..at, member)
}

fn edited(json: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut out, mut from) = (String::with_capacity(json.len()), 0);
    for (range, text) in edits {
        out.extend([&json[from..range.start], &text]);
        from = range.end;
    }
    out + &json[from..]
}

struct Walk<'t, 's> {
    tree: &'t Tree<'t>,
    variants: Variants<'s>,
    unknown: Vec<Unknown<'t, 's>>,
    /// The edits that double the keys past [`MAX_KEYS`].
    surplus: Vec<Edit>,
}

impl<'t, 's> Walk<'t, 's> {
    fn node(&mut self, node: Node<'t>, shape: ShapeId) {
        if shape == ShapeId::ANY || !node.is_container() {
            return;
        }
        let Some(branch) = self.variants.closest(node, shape) else { return };
        match node {
            Node::Object(members) => members.for_each(|(key, value)| self.member(key, value, branch)),
            _ => node.children().enumerate().for_each(|(index, item)| self.node(item, branch.item(index))),
        }
    }

    fn member(&mut self, key: &'t str, value: Node<'t>, branch: &'s Branch) {
        self.node(value, branch.member(key));
        if branch.aliases_known
            || branch.properties.is_empty()
            || branch.properties.iter().any(|known| known.name == key)
        {
            return;
        }
        let Some(at) = self.tree.offset_of(key).map(|at| at - 1) else { return };
        let is_full = self.unknown.len() == MAX_KEYS;
        match self.unknown.iter_mut().find(|known| known.key == key && std::ptr::eq(known.branch, branch)) {
            Some(known) => known.places.push(at as u32),
            None if is_full => self.surplus.push(copy_before(at, key, value)),
            None => self.unknown.push(Unknown { key, branch, value, places: vec![at as u32] }),
        }
    }
}
