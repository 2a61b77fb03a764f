//! What one candidate is: the answer, perhaps in a wrapper; a failed attempt; or neither.

use serde_json::Value;

use super::resemblance::{Resemblance, is_schema, resemblance};
use super::{Search, Verdict, repetition};
use crate::output::Complaint;
use crate::output::coerce::{self, Coerced, describe, step_into};
use crate::output::shape::{Kinds, OtherKeys};
use crate::output::syntax::Node;
use crate::types::{Repair, wrapping};

/// How many wrappers and encodings may stand around the answer.
const MAX_LAYERS: usize = 4;

/// The validator explains a union by trying every branch all the way down, so it is asked only about values this flat.
const MAX_FORKED_DEPTH: usize = 3;

const SEVERAL_VALUES: &str = "expected one value of the schema's type, found something else with such values inside it";

impl Search<'_> {
    /// The node as a valid value, bare or in the wire's wrapper.
    pub(in crate::output) fn reading(&self, node: &Node<'_>) -> Option<Coerced> {
        let valid = |node| {
            let shapes = &self.reader.shapes;
            coerce::coerce(shapes, self.fuel, node, shapes.root)
                .filter(|read| self.reader.validator.is_valid(&read.value))
        };
        let Some(content) = self.reader.wire_content(node) else { return valid(node) };
        let bare = || self.reads_wrapper_key().then(|| valid(node)).flatten();
        match valid(content) {
            Some(wrapped) if wrapped.repairs.is_empty() => Some(wrapped),
            Some(wrapped) => bare().filter(|bare| bare.repairs.is_empty()).or(Some(wrapped)),
            None => bare(),
        }
    }

    /// Whether the type itself has a use for the wrapper's key. If not, a bare reading would drop all that it holds.
    fn reads_wrapper_key(&self) -> bool {
        self.reader.shapes.root_forms().iter().filter(|form| form.takes(Kinds::OBJECT)).any(|form| {
            form.property(wrapping::KEY).is_some()
                || form.properties.is_empty()
                || matches!(form.other_keys, OtherKeys::Entries(_))
        })
    }

    pub(super) fn judge(&self, node: &Node<'_>, path: &str) -> Verdict {
        if !self.is_beside_the_point(node)
            && let Some(answer) = self.reading(node)
        {
            return Verdict::Answer(answer);
        }
        let deeper = self.deeper();
        let mut inner_path = path.to_owned();
        let (verdict, repair) = match (node, deeper) {
            (Node::Text(text), Some(deeper)) if text.content.contains(['{', '[', '"']) => {
                (deeper.text(&text.content), Repair::DoubleEncoding)
            }
            (Node::List(items), Some(deeper)) if items.len() == 1 && self.resemblance(node) != Resemblance::Attempt => {
                inner_path.push_str("[0]");
                (deeper.judge(&items[0], &inner_path), Repair::Wrapper)
            }
            (Node::List(items), _) if let Some(answer) = self.repeated(items) => {
                (Verdict::Answer(answer), Repair::Wrapper)
            }
            (Node::Object(members), Some(deeper))
                if members.len() == 1 && self.reader.is_wrapper_key(&members[0].0) =>
            {
                step_into(&mut inner_path, &members[0].0);
                (deeper.judge(&members[0].1, &inner_path), Repair::Wrapper)
            }
            _ => (self.look_inside(node, path), Repair::Wrapper),
        };
        match (verdict, self.resemblance(node)) {
            (Verdict::Answer(mut answer), _) => {
                answer.repairs.add(repair);
                Verdict::Answer(answer)
            }
            (_, Resemblance::Attempt) => Verdict::Refused(self.explain(node, path, false)),
            (verdict, _) => verdict,
        }
    }

    /// The object of which a list holds only copies, where no list is wanted.
    fn repeated(&self, items: &[Node<'_>]) -> Option<Coerced> {
        let shapes = &self.reader.shapes;
        let [first @ Node::Object(_), _, ..] = items else { return None };
        if shapes.takes(shapes.root, Kinds::LIST) || self.is_beside_the_point(first) {
            return None;
        }
        let mut readings = items.iter().map(|item| self.reading(item));
        let mut answer = readings.next()??;
        readings.all(|next| next.is_some_and(|next| repetition::merge(shapes, &mut answer, next))).then_some(answer)
    }

    fn deeper(&self) -> Option<Self> {
        (self.layers < MAX_LAYERS).then_some(Self { layers: self.layers + 1, ..*self })
    }

    pub(super) fn resemblance(&self, node: &Node<'_>) -> Resemblance {
        if is_schema(node) {
            Resemblance::Unrelated
        } else {
            resemblance(&self.reader.shapes, self.reader.wrapped, node)
        }
    }

    /// A struct of optional fields admits any object, even `{"error": ...}`, a wrapper or its own schema.
    fn is_beside_the_point(&self, node: &Node<'_>) -> bool {
        let (Node::Object(members), [form]) = (node, self.reader.shapes.root_forms()) else { return false };
        let all_optional = !form.properties.is_empty() && form.properties.iter().all(|property| !property.required);
        let all_foreign = || !members.is_empty() && members.iter().all(|(key, _)| form.property(key).is_none());
        all_optional
            && form.other_keys == OtherKeys::Ignored
            && (all_foreign() || (is_schema(node) && form.property("properties").is_none()))
    }

    fn look_inside(&self, node: &Node<'_>, path: &str) -> Verdict {
        if self.holds_attempt(node) {
            Verdict::Refused(Complaint::at(path.to_owned(), SEVERAL_VALUES))
        } else {
            Verdict::Nothing
        }
    }

    pub(super) fn holds_attempt(&self, node: &Node<'_>) -> bool {
        match node {
            Node::Text(text) if text.content.contains(['{', '[']) => {
                self.deeper().is_none_or(|deeper| !matches!(deeper.text(&text.content), Verdict::Nothing))
            }
            _ if is_schema(node) => false,
            _ => {
                self.resemblance(node) == Resemblance::Attempt || node.children().any(|child| self.holds_attempt(child))
            }
        }
    }

    /// Why the node is no answer, with paths as the model wrote them. `strict` counts repairs as problems.
    pub(in crate::output) fn explain(&self, node: &Node<'_>, path: &str, strict: bool) -> Complaint {
        let mut path = path.to_owned();
        let node = self.reader.wire_content(node).inspect(|_| step_into(&mut path, wrapping::KEY)).unwrap_or(node);
        let value = match coerce::explain(&self.reader.shapes, self.fuel, node, &path, strict) {
            Ok(value) => value,
            Err(complaint) => return complaint,
        };
        let affordable = !self.reader.shapes.has_forks() || is_within_depth(&value, MAX_FORKED_DEPTH);
        let Some(error) = affordable.then(|| self.reader.validator.validate(&value).err()).flatten() else {
            return Complaint::at(path, "does not match the schema");
        };
        for step in error.instance_path() {
            match step {
                jsonschema::paths::LocationSegment::Property(key) => step_into(&mut path, &key),
                jsonschema::paths::LocationSegment::Index(index) => path.push_str(&format!("[{index}]")),
            }
        }
        Complaint::at(path, describe(&error))
    }
}

fn is_within_depth(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| is_within_depth(item, depth - 1)),
        Value::Object(members) => depth > 0 && members.values().all(|member| is_within_depth(member, depth - 1)),
        _ => true,
    }
}
