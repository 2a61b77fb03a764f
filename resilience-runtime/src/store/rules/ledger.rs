//! Applies the rules to a table that is read and written without waiting, as memory and SQLite are.

use super::{Append, Decision, Head, Rules, Terms, Write};
use crate::store::{Claim, Claimant, Label, Status};
use crate::types::Failure;

/// Plain storage, to which the caller has sole access.
pub(in crate::store) trait Table {
    fn head(&self, id: &str) -> Result<Option<Head>, Failure>;

    /// The entries from index `from` on, of a journal that should hold `length`.
    fn entries(&self, id: &str, from: usize, length: usize) -> Result<Vec<String>, Failure>;

    /// Replaces any journal of this id with an empty one, and does a share of the purging.
    fn create(&mut self, id: &str, label: &Label, head: &Head, now: i64) -> Result<(), Failure>;

    /// `head.length` already counts the `added` entries.
    fn save(&mut self, id: &str, head: &Head, added: &[String]) -> Result<(), Failure>;

    fn delete(&mut self, id: &str) -> Result<(), Failure>;
}

/// A table at one moment.
pub(in crate::store) struct Ledger<'a, T> {
    pub(in crate::store) table: &'a mut T,
    pub(in crate::store) terms: Terms,
    pub(in crate::store) now: i64,
}

impl<T: Table> Ledger<'_, T> {
    pub(in crate::store) fn peek(&self, claimant: Claimant<'_>) -> Result<Claim, Failure> {
        self.decide_claim(claimant).map(|decision| decision.reply)
    }

    pub(in crate::store) fn claim(&mut self, claimant: Claimant<'_>) -> Result<Claim, Failure> {
        self.apply(claimant.id, self.decide_claim(claimant)?)
    }

    pub(in crate::store) fn append(
        &mut self,
        id: &str,
        token: &str,
        at: usize,
        entries: &[String],
        status: Status,
    ) -> Result<bool, Failure> {
        let head = self.table.head(id)?;
        let stored = self.entries(id, at, head.as_ref().map_or(0, |head| head.length))?;
        self.apply(id, self.rules().append(head, &stored, Append { id, token, at, entries, status })?)
    }

    pub(in crate::store) fn keep_lease(&mut self, id: &str, token: &str, keep: bool) -> Result<bool, Failure> {
        self.apply(id, self.rules().keep_lease(self.table.head(id)?, token, keep))
    }

    pub(in crate::store) fn forget(&mut self, id: &str, token: &str) -> Result<bool, Failure> {
        self.apply(id, self.rules().forget(self.table.head(id)?, token))
    }

    fn decide_claim<'c>(&self, claimant: Claimant<'c>) -> Result<Decision<'c, Claim>, Failure> {
        let Decision { reply, write } = self.rules().claim(self.table.head(claimant.id)?, claimant);
        Ok(Decision { reply: reply.with_entries(self.entries(claimant.id, 0, reply.length())?), write })
    }

    fn entries(&self, id: &str, from: usize, length: usize) -> Result<Vec<String>, Failure> {
        if from < length { self.table.entries(id, from, length) } else { Ok(Vec::new()) }
    }

    fn apply<R>(&mut self, id: &str, decision: Decision<'_, R>) -> Result<R, Failure> {
        match decision.write {
            Some(Write::Create { label, head }) => self.table.create(id, label, &head, self.now)?,
            Some(Write::Update { head, added }) => self.table.save(id, &head, added)?,
            Some(Write::Delete) => self.table.delete(id)?,
            None => {}
        }
        Ok(decision.reply)
    }

    fn rules(&self) -> Rules {
        Rules { terms: self.terms, now: self.now }
    }
}
