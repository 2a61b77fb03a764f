//! The rules of leases, fencing and retention. They do no I/O: a store reads a journal's [`Head`], asks [`Rules`],
//! and applies the [`Write`] that it gets, with no other write in between. Redis runs the same rules in
//! `redis/journal.lua`.

mod ledger;

use std::time::Duration;

use resilience_policy::StoreSpec;

pub(super) use ledger::{Ledger, Table};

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

    pub(super) fn may_await_approval(&self, now: i64) -> bool {
        matches!(self.status, Status::Awaiting { until } if until > now) || self.status == Status::InDoubt
    }

    fn is_owned_by(&self, token: &str) -> bool {
        self.token == token && self.lease_until.is_some()
    }
}

/// A change to one journal, to be applied whole or not at all.
pub(super) enum Write<'a> {
    /// An empty journal, in place of any expired one with its id.
    Create { label: &'a Label, head: Head },
    /// `head.length` already counts the `added` entries.
    Update { head: Head, added: &'a [String] },
    /// The journal goes, with its entries.
    Delete,
}

/// What to answer, and what to write first.
pub(super) struct Decision<'a, T> {
    pub(super) reply: T,
    pub(super) write: Option<Write<'a>>,
}

impl<'a, T> Decision<'a, T> {
    fn unchanged(reply: T) -> Self {
        Self { reply, write: None }
    }

    fn update(reply: T, head: Head, added: &'a [String]) -> Self {
        Self { reply, write: Some(Write::Update { head, added }) }
    }
}

/// The arguments of [`Journals::append`](super::Journals::append).
#[derive(Clone, Copy)]
pub(super) struct Append<'a> {
    pub(super) id: &'a str,
    pub(super) token: &'a str,
    pub(super) at: usize,
    pub(super) entries: &'a [String],
    pub(super) status: Status,
}

/// The rules at one moment. Each takes the journal's head as it is stored, expired or not.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub(super) terms: Terms,
    pub(super) now: i64,
}

impl Rules {
    /// The reply holds the number of entries, which the store then reads.
    pub(super) fn claim(self, head: Option<Head>, claimant: Claimant<'_>) -> Decision<'_, Claim<usize>> {
        let Claimant { token, label, fingerprint, reopen, .. } = claimant;
        let Some(head) = self.unexpired(head) else {
            let Some(fingerprint) = fingerprint else { return Decision::unchanged(Claim::Missing) };
            let head = self.leased(Head {
                fingerprint: fingerprint.to_owned(),
                status: Status::Open,
                length: 0,
                token: token.to_owned(),
                lease_until: None,
                expires_at: None,
            });
            return Decision { reply: Claim::Granted(0), write: Some(Write::Create { label, head }) };
        };
        if fingerprint.is_some_and(|ours| ours != head.fingerprint) {
            return Decision::unchanged(Claim::Conflict);
        }
        let is_owner = head.is_owned_by(token);
        if !is_owner && head.is_leased(self.now) {
            return Decision::unchanged(Claim::Busy);
        }
        if !is_owner && !reopen && head.status == Status::Finished {
            return Decision::unchanged(Claim::Finished(head.length));
        }
        Decision::update(Claim::Granted(head.length), self.leased(Head { token: token.to_owned(), ..head }), &[])
    }

    /// `stored` is what the journal holds from `append.at` on. A reply of false means fenced.
    pub(super) fn append<'a>(
        self,
        head: Option<Head>,
        stored: &[String],
        append: Append<'a>,
    ) -> Result<Decision<'a, bool>, Failure> {
        let Append { id, token, at, entries, status } = append;
        let Some(head) = self.unexpired(head).filter(|head| head.token == token) else {
            return Ok(Decision::unchanged(false));
        };
        if head.lease_until.is_none() {
            let repeats_finish = status == Status::Finished && head.status == Status::Finished;
            return Ok(Decision::unchanged(repeats_finish && at <= head.length && stored == entries));
        }
        if at > head.length || stored.iter().zip(entries).any(|(old, new)| old != new) {
            return Err(misplaced(id, at));
        }
        // A repeat that later appends have overtaken must not bring back its status.
        let Some(added) = entries.get(stored.len()..) else { return Ok(Decision::unchanged(true)) };
        let head = Head { length: head.length + added.len(), status, ..head };
        let head = if status == Status::Finished { self.released(head) } else { self.leased(head) };
        Ok(Decision::update(true, head, added))
    }

    /// Renews the lease, or releases it if `keep` is false. A reply of false means fenced.
    pub(super) fn keep_lease(self, head: Option<Head>, token: &str, keep: bool) -> Decision<'static, bool> {
        match self.unexpired(head).filter(|head| head.is_owned_by(token)) {
            Some(head) => Decision::update(true, if keep { self.leased(head) } else { self.released(head) }, &[]),
            None => Decision::unchanged(false),
        }
    }

    /// A reply of false means fenced.
    pub(super) fn forget(self, head: Option<Head>, token: &str) -> Decision<'static, bool> {
        let is_owner = self.unexpired(head).is_some_and(|head| head.is_owned_by(token));
        Decision { reply: is_owner, write: is_owner.then_some(Write::Delete) }
    }

    fn unexpired(self, head: Option<Head>) -> Option<Head> {
        head.filter(|head| !head.is_expired(self.now))
    }

    fn leased(self, head: Head) -> Head {
        self.with_lease(head, Some(self.now + self.terms.lease))
    }

    fn released(self, head: Head) -> Head {
        self.with_lease(head, None)
    }

    /// Retention runs from the end of the lease, so whoever waited out a crashed owner still finds its entries.
    fn with_lease(self, head: Head, lease_until: Option<i64>) -> Head {
        let idle_from = lease_until.unwrap_or(self.now);
        let expires_at = match head.status {
            Status::InDoubt => None,
            Status::Awaiting { until } => Some(idle_from.max(until) + self.terms.retention),
            Status::Open | Status::Finished => Some(idle_from + self.terms.retention),
        };
        Head { lease_until, expires_at, ..head }
    }
}

pub(super) fn misplaced(id: &str, at: usize) -> Failure {
    Failure::store(format!(
        "journal {id} does not hold what its owner expected at entry {at}; call again to continue from what is stored"
    ))
}
