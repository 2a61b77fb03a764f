//! Which variant of an enum, tagged or not, a node is.

use std::mem;

use super::{Coercer, Mode, Score, messages};
use crate::output::shape::{Form, Kinds, ShapeId, Shapes, fold, only};
use crate::output::syntax::{Fuel, Node};

/// A choice that took fewer steps is made again when needed, which keeps the memo small beside the text.
const STEPS_WORTH_A_MEMO: usize = 64;

/// Finds the forms of a value that has been coerced already.
pub(in crate::output) struct Variants<'s>(Coercer<'s>);

impl<'s> Variants<'s> {
    pub(in crate::output) fn new(shapes: &'s Shapes, fuel: &'s Fuel) -> Self {
        Self(Coercer::new(shapes, fuel, Mode::Trial, String::new()))
    }

    /// The form that the node is, or else the one that it comes closest to.
    pub(in crate::output) fn closest(&mut self, node: Node<'_>, shape: ShapeId) -> Option<&'s Form> {
        self.first_fit(node, shape).map(|(form, _)| form).or_else(|| match self.0.choose(node, shape) {
            Choice::Form(form, _) => Some(form),
            Choice::Ambiguous | Choice::NoForm => None,
        })
    }

    /// The first form that takes the node as it stands, which is the one that serde picks; and those before it.
    pub(in crate::output) fn first_fit(&mut self, node: Node<'_>, shape: ShapeId) -> Option<(&'s Form, &'s [Form])> {
        let coercer = &mut self.0;
        let forms = coercer.shapes.forms(shape);
        let mut possible = coercer.possible_forms(node, shape);
        let form = only(coercer.possible_forms(node, shape)).or_else(|| {
            possible.find(|form| {
                coercer.score = Score::default();
                coercer.as_form(node, form) && coercer.score.errors == 0 && !coercer.score.converted
            })
        })?;
        Some((form, &forms[..forms.iter().position(|other| std::ptr::eq(other, form))?]))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Choice<'s> {
    /// The form that the node is or, with errors in the score, the one that it comes closest to.
    Form(&'s Form, Score),
    /// Two forms do equally well and would repair the node differently.
    Ambiguous,
    NoForm,
}

impl<'s> Coercer<'s> {
    pub(super) fn as_union(&mut self, node: Node<'_>, shape: ShapeId) -> bool {
        // An `Option` or a tag leaves one form, and needs no trial.
        if node.is_container()
            && let Some(form) = only(self.possible_forms(node, shape))
        {
            return self.as_form(node, form);
        }
        match self.choose(node, shape) {
            Choice::Form(_, score) if self.mode == Mode::Trial => self.score.merge(score),
            Choice::Form(form, score) if score.errors == 0 || !shares_no_key(node, form) => {
                return self.as_form(node, form);
            }
            Choice::Form(..) => {
                let forms = self.shapes.forms(shape);
                self.error(|| messages::no_variant(forms));
            }
            Choice::Ambiguous => self.error(|| "could mean two things; write it exactly as the schema asks".to_owned()),
            Choice::NoForm => return self.unknown_tag(node, shape).is_some(),
        }
        true
    }

    fn possible_forms<'n>(&self, node: Node<'n>, shape: ShapeId) -> impl Iterator<Item = &'s Form> + use<'s, 'n> {
        let shapes = self.shapes;
        shapes.forms(shape).iter().filter(move |form| match node {
            Node::List(_) => form.takes(Kinds::LIST),
            Node::Object(members) => {
                let mut tags = form.properties.iter().filter_map(|known| Some((&known.name, shapes.tag(known)?)));
                let contradicted = |(name, tag): (&String, &str)| {
                    let is_other = |text: &str| text != tag && fold(text) != fold(tag);
                    let mut members = members;
                    members.any(|(key, value)| key == name && matches!(value, Node::Text(text) if is_other(text)))
                };
                form.takes(Kinds::OBJECT) && !tags.any(contradicted)
            }
            _ => true,
        })
    }

    fn choose(&mut self, node: Node<'_>, shape: ShapeId) -> Choice<'s> {
        let (key, steps) = (node.address().map(|address| (address, shape)), self.steps);
        if let Some(&settled) = key.and_then(|key| self.choices.get(&key)) {
            return settled;
        }
        let (mode, score) = (mem::replace(&mut self.mode, Mode::Trial), mem::take(&mut self.score));
        let (mut choice, mut best) = (Choice::NoForm, None);
        for form in self.possible_forms(node, shape) {
            let is_of_that_sort = self.as_form(node, form);
            let trial = mem::take(&mut self.score);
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
        (self.mode, self.score) = (mode, score);
        if let Some(key) = key.filter(|_| self.steps - steps >= STEPS_WORTH_A_MEMO) {
            self.choices.insert(key, choice);
            // Its steps will not be taken again, so they are no reason to remember the nodes above it.
            self.steps = steps;
        }
        choice
    }

    /// Reports the tag of an object that names no variant. `None` if that is not the trouble.
    fn unknown_tag(&mut self, node: Node<'_>, shape: ShapeId) -> Option<()> {
        let Node::Object(mut members) = node else { return None };
        let shapes = self.shapes;
        let tags =
            shapes.forms(shape).iter().flat_map(|form| &form.properties).filter(|known| shapes.tag(known).is_some());
        let (key, written) = members.find(|(key, _)| tags.clone().any(|tag| tag.name == *key))?;
        let allowed = tags.filter(|tag| tag.name == *key).flat_map(|tag| shapes.forms(tag.shape));
        let problem = || format!("expected {}, found {}", messages::expected(allowed), messages::found(written));
        self.error_at(key, problem);
        Some(())
    }
}

/// Lower is better. A form that takes the node as written beats one that must convert it; then the one that
/// loses the fewest keys wins. Among forms that fail, the closest is the one that knows most keys.
fn rank(node: Node<'_>, form: &Form, trial: &Score) -> (u8, usize, usize) {
    if trial.errors > 0 {
        (2, unknown_keys(node, form), trial.errors)
    } else if trial.converted {
        (1, trial.ignored, 0)
    } else {
        (0, trial.ignored, usize::from(!trial.repairs.is_empty()))
    }
}

fn unknown_keys(node: Node<'_>, form: &Form) -> usize {
    match node {
        Node::Object(members) => members.filter(|(key, _)| form.property(key).is_none()).count(),
        _ => 0,
    }
}

/// An object with none of a form's keys is no attempt at that form, so its errors there would mislead.
fn shares_no_key(node: Node<'_>, form: &Form) -> bool {
    matches!(node, Node::Object(members) if !form.properties.is_empty() && unknown_keys(node, form) == members.len())
}
