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

    /// Those of them that can be asked, apart from the current pool's members. One member stands for each later pool.
    pub(super) fn later_turns(&self) -> impl Iterator<Item = &Target<'a>> + Clone {
        let (later, current) = (self.later(), self.targets[self.at].link.turn);
        let stands_for_turn = move |target: &&Target<'a>| {
            let turn = target.link.turn;
            let first = || later.iter().find(|other| other.link.turn == turn && other.route.is_ok());
            target.link.member.is_none() || (turn != current && first().is_some_and(|first| first.id == target.id))
        };
        later.iter().filter(|target| target.route.is_ok()).filter(stands_for_turn)
    }

    /// The members of the pool that has this turn.
    pub(super) fn members(&self, turn: usize) -> impl Iterator<Item = &Target<'a>> {
        self.targets.iter().filter(move |target| target.link.turn == turn)
    }

    pub(super) fn members_mut(&mut self, turn: usize) -> impl Iterator<Item = &mut Target<'a>> {
        self.targets.iter_mut().filter(move |target| target.link.turn == turn)
    }

    /// The retries and re-asks that a member has used are its whole pool's.
    pub(super) fn share_allowance(&mut self, id: TargetId) {
        let (used, turn) = (self[id].used, self[id].link.turn);
        self.members_mut(turn).for_each(|member| member.used = used);
    }

    /// Gives the turn to whatever follows the current pool.
    pub(super) fn end_turn(&mut self, turn: usize) {
        let rest = &mut self.targets[self.at..];
        rest.sort_by_key(|target| target.link.turn != turn);
        self.at += rest.iter().filter(|target| target.link.turn == turn).count().saturating_sub(1);
        self.advance();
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
