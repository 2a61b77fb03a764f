//! Which model has the turn, and which come after it.

use std::ops::{Index, IndexMut};

use super::target::{Target, TargetId};
use crate::client::Plan;

pub(super) struct Selector<'a> {
    /// In the order of their turns. Never empty.
    targets: Vec<Target<'a>>,
    /// Whose turn it is. It is always a valid index.
    at: usize,
    /// Every model has had its turn, and only last resorts are left.
    is_exhausted: bool,
}

impl<'a> Selector<'a> {
    /// Starts at `first`, and comes round to the models before it last.
    pub(super) fn new(plan: &'a Plan, first: TargetId) -> Self {
        let links = plan.policy.chain.iter().zip(&plan.routes).enumerate();
        let mut targets: Vec<_> =
            links.map(|(id, (link, route))| Target::new(TargetId(id), link, route.as_ref())).collect();
        targets.rotate_left(first.0);
        Self { targets, at: 0, is_exhausted: false }
    }

    pub(super) fn current(&self) -> TargetId {
        self.targets[self.at].id
    }

    /// The models whose turn is still to come.
    pub(super) fn later(&self) -> &[Target<'a>] {
        if self.is_exhausted { &[] } else { &self.targets[self.at + 1..] }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.is_exhausted
    }

    /// Gives the turn to the next model, if there is one.
    pub(super) fn advance(&mut self) {
        if self.later().is_empty() {
            self.is_exhausted = true;
        } else {
            self.at += 1;
        }
    }

    /// Gives the turn to a later model. The one that had it comes next, in case that one fails.
    pub(super) fn overtake_with(&mut self, id: TargetId) {
        let position = self.position(id);
        self.targets[self.at..=position].rotate_right(1);
    }

    pub(super) fn last_resorts(&self) -> Vec<TargetId> {
        self.targets.iter().filter(|target| target.is_last_resort).map(|target| target.id).collect()
    }

    /// Gives the turn to a last resort.
    pub(super) fn return_to(&mut self, id: TargetId) {
        self.at = self.position(id);
    }

    fn position(&self, id: TargetId) -> usize {
        self.targets.iter().position(|target| target.id == id).unwrap_or(self.at)
    }
}

impl<'a> Index<TargetId> for Selector<'a> {
    type Output = Target<'a>;

    fn index(&self, id: TargetId) -> &Target<'a> {
        &self.targets[self.position(id)]
    }
}

impl<'a> IndexMut<TargetId> for Selector<'a> {
    fn index_mut(&mut self, id: TargetId) -> &mut Target<'a> {
        let position = self.position(id);
        &mut self.targets[position]
    }
}
