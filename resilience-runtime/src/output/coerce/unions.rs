//! Which variant of an enum, tagged or not, a node is.

use std::mem;

use super::{Coercer, Mode, Score, messages};
use crate::output::shape::{Branch, Kinds, ShapeId, Shapes, fold, only};
use crate::output::syntax::{Fuel, Node};

/// A choice that took fewer steps is made again when needed, which keeps the memo small beside the text.
const STEPS_WORTH_A_MEMO: usize = 64;

/// Finds the branches of a value that has been coerced already.
pub(in crate::output) struct Variants<'s>(Coercer<'s>);

impl<'s> Variants<'s> {
    pub(in crate::output) fn new(shapes: &'s Shapes, fuel: &'s Fuel) -> Self {
        Self(Coercer::new(shapes, fuel, Mode::Trial, String::new()))
    }

    /// The branch that the node is, or else the one that it comes closest to.
    pub(in crate::output) fn closest(&mut self, node: Node<'_>, shape: ShapeId) -> Option<&'s Branch> {
        self.first_fit(node, shape).map(|(branch, _)| branch).or_else(|| match self.0.choose(node, shape) {
            Choice::Branch(branch, _) => Some(branch),
            Choice::Ambiguous | Choice::NoBranch => None,
        })
    }

    /// The first branch that takes the node as it stands, which is the one that serde picks; and those before it.
    pub(in crate::output) fn first_fit(
        &mut self,
        node: Node<'_>,
        shape: ShapeId,
    ) -> Option<(&'s Branch, &'s [Branch])> {
        let coercer = &mut self.0;
        let branches = coercer.shapes.branches(shape);
        let mut possible = coercer.possible_branches(node, shape);
        let branch = only(coercer.possible_branches(node, shape)).or_else(|| {
            possible.find(|branch| {
                coercer.score = Score::default();
                coercer.as_branch(node, branch) && coercer.score.errors == 0 && !coercer.score.converted
            })
        })?;
        Some((branch, &branches[..branches.iter().position(|other| std::ptr::eq(other, branch))?]))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Choice<'s> {
    /// The branch that the node is or, with errors in the score, the one that it comes closest to.
    Branch(&'s Branch, Score),
    /// Two branches do equally well and would repair the node differently.
    Ambiguous,
    NoBranch,
}

impl<'s> Coercer<'s> {
    pub(super) fn as_union(&mut self, node: Node<'_>, shape: ShapeId) -> bool {
        // An `Option` or a tag leaves one branch, and needs no trial.
        if node.is_container()
            && let Some(branch) = only(self.possible_branches(node, shape))
        {
            return self.as_branch(node, branch);
        }
        match self.choose(node, shape) {
            Choice::Branch(_, score) if self.mode == Mode::Trial => self.score.merge(score),
            Choice::Branch(branch, score) if score.errors == 0 || !shares_no_key(node, branch) => {
                return self.as_branch(node, branch);
            }
            Choice::Branch(..) => {
                let branches = self.shapes.branches(shape);
                self.error(|| messages::no_variant(branches));
            }
            Choice::Ambiguous => self.error(|| "could mean two things; write it exactly as the schema asks".to_owned()),
            Choice::NoBranch => return self.unknown_tag(node, shape).is_some(),
        }
        true
    }

    fn possible_branches<'n>(&self, node: Node<'n>, shape: ShapeId) -> impl Iterator<Item = &'s Branch> + use<'s, 'n> {
        let shapes = self.shapes;
        shapes.branches(shape).iter().filter(move |branch| match node {
            Node::List(_) => branch.takes(Kinds::LIST),
            Node::Object(members) => {
                let mut tags = branch.properties.iter().filter_map(|known| Some((&known.name, shapes.tag(known)?)));
                let contradicted = |(name, tag): (&String, &str)| {
                    let is_other = |text: &str| text != tag && fold(text) != fold(tag);
                    let mut members = members;
                    members.any(|(key, value)| key == name && matches!(value, Node::Text(text) if is_other(text)))
                };
                branch.takes(Kinds::OBJECT) && !tags.any(contradicted)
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
        let (mut choice, mut best) = (Choice::NoBranch, None);
        for branch in self.possible_branches(node, shape) {
            let is_of_that_sort = self.as_branch(node, branch);
            let trial = mem::take(&mut self.score);
            if !is_of_that_sort {
                continue;
            }
            let rank = rank(node, branch, &trial);
            if best.is_none_or(|best| rank < best) {
                (choice, best) = (Choice::Branch(branch, trial), Some(rank));
            } else if let Choice::Branch(_, first) = choice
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
        let tags = shapes
            .branches(shape)
            .iter()
            .flat_map(|branch| &branch.properties)
            .filter(|known| shapes.tag(known).is_some());
        let (key, written) = members.find(|(key, _)| tags.clone().any(|tag| tag.name == *key))?;
        let allowed = tags.filter(|tag| tag.name == *key).flat_map(|tag| shapes.branches(tag.shape));
        let problem = || format!("expected {}, found {}", messages::expected(allowed), messages::found(written));
        self.error_at(key, problem);
        Some(())
    }
}

/// Lower is better. A branch that takes the node as written beats one that must convert it; then the one that
/// loses the fewest keys wins. Among branches that fail, the closest is the one that knows most keys.
fn rank(node: Node<'_>, branch: &Branch, trial: &Score) -> (u8, usize, usize) {
    if trial.errors > 0 {
        (2, unknown_keys(node, branch), trial.errors)
    } else if trial.converted {
        (1, trial.ignored, 0)
    } else {
        (0, trial.ignored, usize::from(!trial.repairs.is_empty()))
    }
}

fn unknown_keys(node: Node<'_>, branch: &Branch) -> usize {
    match node {
        Node::Object(members) => members.filter(|(key, _)| branch.property(key).is_none()).count(),
        _ => 0,
    }
}

/// An object with none of a branch's keys is no attempt at that branch, so its errors there would mislead.
fn shares_no_key(node: Node<'_>, branch: &Branch) -> bool {
    matches!(node, Node::Object(members) if !branch.properties.is_empty() && unknown_keys(node, branch) == members.len())
}
