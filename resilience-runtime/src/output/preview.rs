//! The value so far, from an answer that is still being written. For showing, never for deciding.

use serde_json::{Map, Value};

use super::Reader;
use super::coerce::coerce;
use super::search::segments::{Reasoning, Segment, Segments};
use super::shape::{Branch, Kinds, OtherKeys, ShapeId, only};
use super::syntax::{self, Cursor, Fuel, Malformed, Member, Node, SyntaxError};

pub(super) fn preview(reader: &Reader, text: &str) -> Option<Value> {
    if text.len() > syntax::MAX_TEXT_BYTES {
        return None;
    }
    let preview = Preview { reader, fuel: &Fuel::for_text(text) };
    if text.trim_start().starts_with('"') && reader.shapes.takes(reader.shapes.root, Kinds::STRING) {
        let parsed = syntax::parse(Cursor { rest: text, fuel: preview.fuel });
        return preview.root(parsed.map_or_else(|broken| broken.partial, |parsed| parsed.tree).root());
    }
    let mut latest = None;
    for segment in Segments::new(text, &reader.shapes, preview.fuel) {
        let (tree, is_last) = match segment {
            Segment::Value(candidate) if candidate.stands_alone => (candidate.tree, false),
            Segment::Malformed(Malformed { error: SyntaxError::TooDeep, .. }, _) => break,
            Segment::Malformed(Malformed { partial, error, .. }, _) => (partial, error == SyntaxError::CutOff),
            Segment::Reasoning(Reasoning::Unopened) => {
                latest = None;
                continue;
            }
            _ => continue,
        };
        let node = tree.root();
        // A bracket in prose shows nothing of the type. It neither replaces a value nor, once closed, is one.
        let has_content = |value: &Value| node.children().next().is_some() && !is_hollow(value);
        let is_empty_answer = || latest.is_none() && (is_last || node.children().next().is_none());
        if let Some(value) = preview.root(node).filter(|value| has_content(value) || is_empty_answer()) {
            latest = Some(value);
        }
    }
    latest
}

fn is_hollow(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

struct Preview<'r> {
    reader: &'r Reader,
    fuel: &'r Fuel,
}

impl Preview<'_> {
    fn root(&self, node: Node<'_>) -> Option<Value> {
        let root = self.reader.shapes.root;
        if let Some(content) = self.reader.wire_content(node) {
            return self.value(content, &[root]);
        }
        match node {
            // It may yet become the wire's wrapper.
            Node::Object(members) if members.len() == 0 && self.reader.wrapped => None,
            Node::Object(members) => match only(members) {
                Some((key, inner))
                    if inner.is_container() && !self.takes_any_key() && self.reader.is_wrapper_key(key, inner) =>
                {
                    self.root(inner)
                }
                _ => self.value(node, &[root]),
            },
            Node::List(items)
                if let Some(item) = only(items)
                    && !self.reader.shapes.takes(root, Kinds::LIST) =>
            {
                self.root(item)
            }
            _ => self.value(node, &[root]),
        }
    }

    fn takes_any_key(&self) -> bool {
        self.reader.shapes.root_branches().iter().any(|branch| matches!(branch.other_keys, OtherKeys::Entries(_)))
    }

    /// Which variant is being written may not be known yet, so a node is held against every shape it could have.
    fn value(&self, node: Node<'_>, shapes: &[ShapeId]) -> Option<Value> {
        let branches = |kinds| -> Vec<&Branch> {
            shapes
                .iter()
                .flat_map(|&shape| self.reader.shapes.branches(shape))
                .filter(|branch| branch.takes(kinds))
                .collect()
        };
        match node {
            Node::OpenText(text) => {
                branches(Kinds::STRING).iter().any(|branch| branch.constants.is_none()).then(|| text.into())
            }
            Node::List(items) => {
                let branches = Some(branches(Kinds::LIST)).filter(|branches| !branches.is_empty())?;
                let item =
                    |(index, item)| self.value(item, &distinct(branches.iter().map(|branch| branch.item(index))));
                // Skipping an item would move the later ones.
                Some(items.enumerate().map_while(item).collect())
            }
            Node::Object(members) => {
                let branches = Some(branches(Kinds::OBJECT)).filter(|branches| !branches.is_empty())?;
                Some(Value::Object(members.filter_map(|member| self.member(member, &branches)).collect()))
            }
            _ => {
                let readings = shapes.iter().filter_map(|&shape| coerce(&self.reader.shapes, self.fuel, node, shape));
                readings
                    .min_by_key(|read| !read.repairs.is_empty())
                    .and_then(|read| serde_json::from_str(&read.json).ok())
            }
        }
    }

    /// Keys that the type has no use for are left out.
    fn member(&self, (key, node): Member<'_>, branches: &[&Branch]) -> Option<(String, Value)> {
        let places = branches.iter().filter_map(|branch| match (branch.property(key), branch.other_keys) {
            (Some(property), OtherKeys::Ignored | OtherKeys::Forbidden) => {
                Some((property.name.as_str(), property.shape))
            }
            (Some(property), _) if property.name == key => Some((key, property.shape)),
            (_, OtherKeys::Entries(shape)) => Some((key, shape)),
            (None, _) => None,
        });
        let (name, _) = places.clone().min_by_key(|(name, _)| *name != key)?;
        Some((name.to_owned(), self.value(node, &distinct(places.map(|(_, shape)| shape)))?))
    }
}

fn distinct(shapes: impl Iterator<Item = ShapeId>) -> Vec<ShapeId> {
    let mut shapes: Vec<_> = shapes.collect();
    shapes.sort_unstable();
    shapes.dedup();
    shapes
}
