//! Lists, tuples, structs and maps.

use std::fmt::Write;

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::{Coercer, Mode, same, step_into, wording};
use crate::output::shape::{Form, OtherKeys, Property, ShapeId};
use crate::output::syntax::{Member, Node};
use crate::types::Repair;

impl<'s> Coercer<'s> {
    pub(super) fn list(&mut self, items: &[Node<'_>], form: &'s Form) -> Value {
        if !(form.min_items..=form.max_items).contains(&items.len()) {
            self.error(|| wording::wrong_length(form, items.len()));
        }
        let item =
            |(index, item)| self.below(|path| _ = write!(path, "[{index}]"), |this| this.value(item, form.item(index)));
        items.iter().enumerate().map(item).collect()
    }

    pub(super) fn object(&mut self, members: &[Member<'_>], form: &'s Form) -> Value {
        let mut object = Map::with_capacity(members.len());
        for (key, node) in members {
            let property = form.property(key).filter(|property| self.is_meant(property, key, form, members));
            self.below(|path| step_into(path, key), |this| this.member(&mut object, key, node, property, form));
        }
        for missing in form.properties.iter().filter(|known| known.required && !object.contains_key(&known.name)) {
            let forms = self.shapes.forms(missing.shape);
            let problem = || format!("is missing; expected {}", wording::expected(forms));
            self.below(|path| step_into(path, &missing.name), |this| this.error(problem));
        }
        Value::Object(object)
    }

    /// A map keeps its keys as written. One that also has fields gives up a key only to a required field that
    /// would otherwise be missing.
    fn is_meant(&self, property: &Property, key: &str, form: &Form, members: &[Member<'_>]) -> bool {
        let otherwise_missing = || {
            self.fuel.spend(members.len());
            !self.fuel.is_spent() && members.iter().all(|(key, _)| *key != property.name)
        };
        property.name == key
            || !matches!(form.other_keys, OtherKeys::Entries(_))
            || (property.required && otherwise_missing())
    }

    fn member(
        &mut self,
        object: &mut Map<String, Value>,
        key: &str,
        node: &Node<'_>,
        property: Option<&Property>,
        form: &Form,
    ) {
        let (name, shape) = match (property, form.other_keys) {
            (Some(property), _) => (property.name.as_str(), property.shape),
            (None, OtherKeys::Entries(shape)) => (key, shape),
            (None, OtherKeys::Ignored) => {
                self.tally.ignored += 1;
                (key, ShapeId::ANY)
            }
            (None, OtherKeys::Forbidden) => return self.error(|| wording::unknown_key(form)),
        };
        if name != key {
            self.note_change(node, ("key", name));
            self.repair(Repair::LetterCase, || format!("this key must be written as \"{name}\""));
        }
        let value = self.value(node, shape);
        match object.entry(name) {
            Entry::Vacant(place) => _ = place.insert(value),
            // A trial makes no values to compare.
            Entry::Occupied(first) if self.mode == Mode::Trial || same(first.get(), &value) => {
                self.repair(Repair::Repetition, || "is given twice; give it once".to_owned());
            }
            Entry::Occupied(_) => self.error(|| "is given twice, with different values; give it once".to_owned()),
        }
    }
}
