//! Which variant of an enum, tagged or not, a node is.

use std::mem;

use serde_json::Value;

use super::{Coercer, Mode, Tally, address, step_into, wording};
use crate::output::shape::{Form, Kinds, ShapeId, fold, only};
use crate::output::syntax::Node;

#[derive(Clone, Copy)]
pub(super) enum Choice<'s> {
    /// The form that the node is or, with errors in the tally, the one that it comes closest to.
    Form(&'s Form, Tally),
    /// Two forms do equally well and would repair the node differently.
    Ambiguous,
    NoForm,
}

impl<'s> Coercer<'s> {
    pub(super) fn as_union(&mut self, node: &Node<'_>, shape: ShapeId) -> Option<Value> {
        // An `Option` or a tag leaves one form, and needs no trial.
        if node.is_container()
            && let Some(form) = only(self.possible_forms(node, shape))
        {
            return self.as_form(node, form);
        }
        match self.choose(node, shape) {
            Choice::Form(_, tally) if self.mode == Mode::Trial => self.tally.merge(tally),
            Choice::Form(form, tally) if tally.errors == 0 || !is_foreign(node, form) => {
                return self.as_form(node, form);
            }
            Choice::Form(..) => {
                let forms = self.shapes.forms(shape);
                self.error(|| wording::no_variant(forms));
            }
            Choice::Ambiguous => self.error(|| "could mean two things; write it exactly as the schema asks".to_owned()),
            Choice::NoForm => self.unknown_tag(node, shape)?,
        }
        Some(Value::Null)
    }

    fn possible_forms<'n>(&self, node: &'n Node<'_>, shape: ShapeId) -> impl Iterator<Item = &'s Form> + use<'s, 'n> {
        let shapes = self.shapes;
        let node: &'n Node<'n> = node;
        shapes.forms(shape).iter().filter(move |form| match node {
            Node::List(_) => form.takes(Kinds::LIST),
            Node::Object(members) => {
                let mut tags = form.properties.iter().filter_map(|known| Some((&known.name, shapes.tag(known)?)));
                let contradicted = |(name, tag): (&String, &str)| {
                    let is_other = |text: &str| text != tag && fold(text) != fold(tag);
                    members
                        .iter()
                        .any(|(key, value)| key == name && matches!(value, Node::Text(text) if is_other(&text.content)))
                };
                form.takes(Kinds::OBJECT) && !tags.any(contradicted)
            }
            _ => true,
        })
    }

    fn choose(&mut self, node: &Node<'_>, shape: ShapeId) -> Choice<'s> {
        if let Some(&settled) = self.choices.get(&(address(node), shape)) {
            return settled;
        }
        let (mode, tally) = (mem::replace(&mut self.mode, Mode::Trial), mem::take(&mut self.tally));
        let (mut choice, mut best) = (Choice::NoForm, None);
        for form in self.possible_forms(node, shape) {
            let is_of_that_sort = self.as_form(node, form).is_some();
            let trial = mem::take(&mut self.tally);
            if !is_of_that_sort {
                continue;
            }
            let rank = rank(node, form, &trial);
            if best.is_none_or(|best| rank < best) {
                (choice, best) = (Choice::Form(form, trial), Some(rank));
            } else if let Choice::Form(_, first) = choice
                && (best, trial.errors) == (Some(rank), 0)
                && first.changes != trial.changes
            {
                choice = Choice::Ambiguous;
            }
        }
        (self.mode, self.tally) = (mode, tally);
        if node.is_container() {
            self.choices.insert((address(node), shape), choice);
        }
        choice
    }

    /// Reports the tag of an object that names no variant. `None` if that is not the trouble.
    fn unknown_tag(&mut self, node: &Node<'_>, shape: ShapeId) -> Option<()> {
        let Node::Object(members) = node else { return None };
        let shapes = self.shapes;
        let tags =
            shapes.forms(shape).iter().flat_map(|form| &form.properties).filter(|known| shapes.tag(known).is_some());
        let (key, written) = members.iter().find(|(key, _)| tags.clone().any(|tag| tag.name == *key))?;
        let allowed = tags.filter(|tag| tag.name == *key).flat_map(|tag| shapes.forms(tag.shape));
        let problem = || format!("expected {}, found {}", wording::expected(allowed), wording::found(written));
        self.below(|path| step_into(path, key), |this| this.error(problem));
        Some(())
    }
}

/// Lower is better. A form that takes the node as written beats one that must convert it; then the one that
/// loses the fewest keys wins. Among forms that fail, the closest is the one that knows most keys.
fn rank(node: &Node<'_>, form: &Form, trial: &Tally) -> (u8, usize, usize) {
    if trial.errors > 0 {
        (2, unknown_keys(node, form), trial.errors)
    } else if trial.converted {
        (1, trial.ignored, 0)
    } else {
        (0, trial.ignored, usize::from(!trial.repairs.is_empty()))
    }
}

fn unknown_keys(node: &Node<'_>, form: &Form) -> usize {
    match node {
        Node::Object(members) => members.iter().filter(|(key, _)| form.property(key).is_none()).count(),
        _ => 0,
    }
}

/// An object with none of a form's keys is no attempt at that form, so its errors there would mislead.
fn is_foreign(node: &Node<'_>, form: &Form) -> bool {
    matches!(node, Node::Object(members) if !form.properties.is_empty() && unknown_keys(node, form) == members.len())
}
