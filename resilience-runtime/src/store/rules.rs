//! The rules of leases, fencing and retention, over any table. Redis runs the same rules in `redis/journal.lua`.

use std::time::Duration;

use resilience_policy::StoreSpec;

use super::{Claim, Claimant, Label, Status};
use crate::types::Failure;

/// Milliseconds, cut to a century so that sums of times stay exact in an `i64` and in Lua's numbers.
pub(super) fn millis(duration: Duration) -> i64 {
    const CENTURY: u128 = 100 * 365 * 24 * 60 * 60 * 1000;
    duration.as_nanos().div_ceil(1_000_000).min(CENTURY) as i64
}

/// In milliseconds, like every time here.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) lease: i64,
    pub(super) retention: i64,
}

impl From<&StoreSpec> for Terms {
    fn from(spec: &StoreSpec) -> Self {
        Self { lease: millis(spec.lease), retention: millis(spec.retention) }
    }
}

/// What a journal holds beside its label and entries.
#[derive(Clone)]
pub(super) struct Head {
    pub(super) fingerprint: String,
    pub(super) status: Status,
    pub(super) length: usize,
    /// The last token that was granted the lease.
    pub(super) token: String,
    /// `None` once that token has released it.
    pub(super) lease_until: Option<i64>,
    /// `None` while in doubt.
    pub(super) expires_at: Option<i64>,
}

impl Head {
    pub(super) fn is_expired(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|at| at <= now)
    }

    pub(super) fn is_leased(&self, now: i64) -> bool {
        self.lease_until.is_some_and(|until| until > now)
    }

    fn is_owned_by(&self, token: &str) -> bool {
        self.token == token && self.lease_until.is_some()
    }
}

/// Plain storage, to which the caller has sole access.
pub(super) trait Table {
    fn head(&self, id: &str) -> Result<Option<Head>, Failure>;

    /// The entries from index `from` on, of a journal that should hold `length`.
    fn entries(&self, id: &str, from: usize, length: usize) -> Result<Vec<String>, Failure>;

    /// Replaces any journal of this id with an empty one, and does a share of the purging.
    fn create(&mut self, id: &str, label: &Label, head: &Head, now: i64) -> Result<(), Failure>;

    /// `head.length` already counts the `added` entries.
    fn save(&mut self, id: &str, head: &Head, added: &[String]) -> Result<(), Failure>;
}

/// A table at one moment.
pub(super) struct Ledger<'a, T> {
    pub(super) table: &'a mut T,
    pub(super) terms: Terms,
    pub(super) now: i64,
}

impl<T: Table> Ledger<'_, T> {
    pub(super) fn claim(&mut self, claimant: Claimant<'_>) -> Result<Claim, Failure> {
        let Claimant { id, token, label, fingerprint, reopen } = claimant;
        let Some(mut head) = self.live(id)? else {
            let Some(fingerprint) = fingerprint else { return Ok(Claim::Missing) };
            let mut head = Head {
                fingerprint: fingerprint.to_owned(),
                status: Status::Open,
                length: 0,
                token: token.to_owned(),
                lease_until: None,
                expires_at: None,
            };
            self.set_lease(&mut head, true);
            self.table.create(id, label, &head, self.now)?;
            return Ok(Claim::Granted(Vec::new()));
        };
        if fingerprint.is_some_and(|ours| ours != head.fingerprint) {
            return Ok(Claim::Conflict);
        }
        let owner = head.is_owned_by(token);
        if !owner && head.is_leased(self.now) {
            return Ok(Claim::Busy);
        }
        let entries = self.table.entries(id, 0, head.length)?;
        if !owner && !reopen && head.status == Status::Finished {
            return Ok(Claim::Finished(entries));
        }
        token.clone_into(&mut head.token);
        self.set_lease(&mut head, true);
        self.table.save(id, &head, &[])?;
        Ok(Claim::Granted(entries))
    }

    pub(super) fn append(
        &mut self,
        id: &str,
        token: &str,
        at: usize,
        entries: &[String],
        status: Status,
    ) -> Result<bool, Failure> {
        let Some(mut head) = self.live(id)?.filter(|head| head.token == token) else { return Ok(false) };
        let stored = if at < head.length { self.table.entries(id, at, head.length)? } else { Vec::new() };
        if head.lease_until.is_none() {
            let repeats_finish = status == Status::Finished && head.status == Status::Finished;
            return Ok(repeats_finish && at <= head.length && stored == entries);
        }
        if at > head.length || stored.iter().zip(entries).any(|(old, new)| old != new) {
            return Err(misplaced(id, at));
        }
        // A repeat that later appends have overtaken must not bring back its status.
        let Some(added) = entries.get(stored.len()..) else { return Ok(true) };
        head.length += added.len();
        head.status = status;
        self.set_lease(&mut head, status != Status::Finished);
        self.table.save(id, &head, added)?;
        Ok(true)
    }

    /// Renews the lease or releases it. False means fenced.
    pub(super) fn keep_lease(&mut self, id: &str, token: &str, keep: bool) -> Result<bool, Failure> {
        let Some(mut head) = self.live(id)?.filter(|head| head.is_owned_by(token)) else { return Ok(false) };
        self.set_lease(&mut head, keep);
        self.table.save(id, &head, &[])?;
        Ok(true)
    }

    fn live(&self, id: &str) -> Result<Option<Head>, Failure> {
        Ok(self.table.head(id)?.filter(|head| !head.is_expired(self.now)))
    }

    /// Retention runs from the end of the lease, so whoever waited out a crashed owner still finds its entries.
    fn set_lease(&self, head: &mut Head, held: bool) {
        head.lease_until = held.then_some(self.now + self.terms.lease);
        let idle_from = head.lease_until.unwrap_or(self.now);
        head.expires_at = (head.status != Status::InDoubt).then_some(idle_from + self.terms.retention);
    }
}

pub(super) fn misplaced(id: &str, at: usize) -> Failure {
    Failure::store(format!(
        "journal {id} does not hold what its owner expected at entry {at}; call again to continue from what is stored"
    ))
}
