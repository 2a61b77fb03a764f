//! What one candidate is: the answer, perhaps in a wrapper; a failed attempt; or neither.

use super::similarity::{Similarity, is_keyword, is_schema, similarity};
use super::{Outcome, Search, repetition};
use crate::output::ValidationError;
use crate::output::coerce::{self, Coerced, describe, step_into};
use crate::output::shape::{Kinds, OtherKeys, only};
use crate::output::syntax::{self, Items, Node, Tree};
use crate::output::typed;
use crate::types::{Repair, wrapping};

/// How many wrappers and encodings may stand around the answer.
const MAX_LAYERS: usize = 4;

/// The validator explains a union by trying every branch all the way down, so it is asked only about values this flat.
const MAX_EXPLAINED_DEPTH: usize = 3;

const SEVERAL_VALUES: &str = "expected one value of the schema's type, found something else with such values inside it";

impl Search<'_> {
    /// The node as a valid value, bare or in the wire's wrapper.
    pub(in crate::output) fn reading(&self, node: Node<'_>) -> Option<Coerced> {
        let valid = |node| self.bare_reading(node);
        let Some(content) = self.reader.wire_content(node) else { return valid(node) };
        let bare = || self.reads_wrapper_key().then(|| valid(node)).flatten();
        let mut wrapped = valid(content);
        if let Some(wrapped) = wrapped.as_mut().filter(|_| node.children().nth(1).is_some()) {
            wrapped.repairs.add(Repair::Repetition);
        }
        match wrapped {
            Some(wrapped) if wrapped.repairs.is_empty() => Some(wrapped),
            Some(wrapped) => bare().filter(|bare| bare.repairs.is_empty()).or(Some(wrapped)),
            None => bare(),
        }
    }

    fn bare_reading(&self, node: Node<'_>) -> Option<Coerced> {
        let read = self.coerced(node).filter(|read| !read.needs_aliases)?;
        let tree = (!read.is_verbatim).then(|| syntax::parse_own(&read.json));
        let is_valid = self.reader.validator.is_valid(tree.as_ref().map_or(node, Tree::root));
        drop(tree);
        is_valid.then_some(read)
    }

    /// Under its own name, a field that was given under an alias is repaired and constrained like any other.
    fn coerced(&self, node: Node<'_>) -> Option<Coerced> {
        let coerce = |node: Node<'_>| coerce::coerce(&self.reader.shapes, self.fuel, node, self.reader.shapes.root);
        let mut read = coerce(node)?;
        while read.may_have_aliases
            && let Some(renamed) = typed::resolve_aliases(self.reader, &read.json).ok()?
        {
            let earlier = read.repairs;
            read = Coerced { is_verbatim: false, had_aliases: true, ..coerce(syntax::parse_own(&renamed).root())? };
            read.repairs.merge(earlier);
        }
        Some(read)
    }

    /// Whether the type itself has a use for the wrapper's key. If not, a bare reading would drop all that it holds.
    fn reads_wrapper_key(&self) -> bool {
        self.reader.shapes.root_branches().iter().filter(|branch| branch.takes(Kinds::OBJECT)).any(|branch| {
            branch.property(wrapping::KEY).is_some()
                || branch.properties.is_empty()
                || matches!(branch.other_keys, OtherKeys::Entries(_))
        })
    }

    pub(super) fn evaluate(&self, node: Node<'_>, path: &str) -> Outcome {
        if let Some(answer) = self.reading(node) {
            return Outcome::Answer(answer);
        }
        let deeper = self.deeper();
        let mut inner_path = path.to_owned();
        let (outcome, repair) = match (node, deeper) {
            (Node::Text(text), Some(deeper)) if text.contains(['{', '[', '"']) => {
                (deeper.text(text), Repair::DoubleEncoding)
            }
            (Node::List(items), Some(deeper))
                if let Some(item) = only(items)
                    && self.similarity(node) != Similarity::Attempt =>
            {
                inner_path.push_str("[0]");
                (deeper.evaluate(item, &inner_path), Repair::Wrapper)
            }
            (Node::List(items), _) if let Some(answer) = self.repeated(items) => {
                (Outcome::Answer(answer), Repair::Wrapper)
            }
            (Node::Object(members), Some(deeper))
                if let Some((key, content)) = only(members)
                    && self.reader.is_wrapper_key(key, content)
                    && !is_keyword((key, content)) =>
            {
                step_into(&mut inner_path, key);
                (deeper.evaluate(content, &inner_path), Repair::Wrapper)
            }
            _ => (self.look_inside(node, path), Repair::Wrapper),
        };
        match (outcome, self.similarity(node)) {
            (Outcome::Answer(mut answer), _) => {
                answer.repairs.add(repair);
                Outcome::Answer(answer)
            }
            (_, Similarity::Attempt) => Outcome::Refused(self.explain(node, path, false)),
            (outcome, _) => outcome,
        }
    }

    /// The object of which a list holds only copies, where no list is wanted.
    fn repeated(&self, items: Items<'_>) -> Option<Coerced> {
        let shapes = &self.reader.shapes;
        if items.len() < 2 || shapes.takes(shapes.root, Kinds::LIST) {
            return None;
        }
        let mut readings = items.map(|item| matches!(item, Node::Object(_)).then(|| self.reading(item))?);
        let mut answer = readings.next()??;
        readings
            .all(|next| next.is_some_and(|next| repetition::merge(shapes, self.fuel, &mut answer, next)))
            .then_some(answer)
    }

    fn deeper(&self) -> Option<Self> {
        (self.layers < MAX_LAYERS).then_some(Self { layers: self.layers + 1, ..*self })
    }

    pub(super) fn similarity(&self, node: Node<'_>) -> Similarity {
        if self.is_schema(node) {
            Similarity::Unrelated
        } else {
            similarity(&self.reader.shapes, self.reader.wrapped, node)
        }
    }

    /// Any JSON Schema, or an echo of this type's that has lost its `type`.
    fn is_schema(&self, node: Node<'_>) -> bool {
        let Node::Object(members) = node else { return false };
        let describes = |fields: Node<'_>| fields.children().all(|field| matches!(field, Node::Object(_)));
        is_schema(node)
            || (members.get("properties").is_some_and(describes)
                && self.reader.shapes.root_branches().iter().any(|branch| coerce::is_echo(members, branch)))
    }

    fn look_inside(&self, node: Node<'_>, path: &str) -> Outcome {
        if self.holds_attempt(node) {
            Outcome::Refused(ValidationError::at(path.to_owned(), SEVERAL_VALUES))
        } else {
            Outcome::Nothing
        }
    }

    pub(super) fn holds_attempt(&self, node: Node<'_>) -> bool {
        match node {
            Node::Text(text) if text.contains(['{', '[']) => {
                self.deeper().is_none_or(|deeper| !matches!(deeper.text(text), Outcome::Nothing))
            }
            _ if self.is_schema(node) => false,
            _ => self.similarity(node) == Similarity::Attempt || node.children().any(|child| self.holds_attempt(child)),
        }
    }

    /// Why the node is no answer, with paths as the model wrote them. `strict` counts repairs as problems.
    pub(in crate::output) fn explain(&self, node: Node<'_>, path: &str, strict: bool) -> ValidationError {
        let mut path = path.to_owned();
        let node = self.reader.wire_content(node).inspect(|_| step_into(&mut path, wrapping::KEY)).unwrap_or(node);
        // An alias that only serde knows is explained under its field's name.
        let renamed = self.coerced(node).filter(|read| read.had_aliases && !strict);
        let renamed = renamed.as_ref().map(|read| syntax::parse_own(&read.json));
        let node = renamed.as_ref().map_or(node, Tree::root);
        let json = match coerce::explain(&self.reader.shapes, self.fuel, node, &path, strict) {
            Ok(json) => json,
            Err(invalid) => return invalid,
        };
        let tree = syntax::parse_own(&json);
        let affordable =
            !self.reader.shapes.has_container_unions() || is_within_depth(tree.root(), MAX_EXPLAINED_DEPTH);
        let Some(error) = affordable.then(|| self.reader.validator.validate(tree.root()).err()).flatten() else {
            return ValidationError::at(path, "does not match the schema");
        };
        for step in error.instance_path() {
            match step {
                jsonschema::paths::LocationSegment::Property(key) => step_into(&mut path, &key),
                jsonschema::paths::LocationSegment::Index(index) => path.push_str(&format!("[{index}]")),
            }
        }
        ValidationError::at(path, describe(&error))
    }
}

fn is_within_depth(node: Node<'_>, depth: usize) -> bool {
    !node.is_container() || (depth > 0 && node.children().all(|child| is_within_depth(child, depth - 1)))
}
