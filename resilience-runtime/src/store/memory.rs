//! Journals that last as long as the process. At its limit it refuses new keys, and forgets no journal.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Mutex, OnceLock};

use tokio::time::Instant;

use super::rules::{Head, Ledger, Table, Terms, millis};
use super::{Claim, Claimant, Doubt, Fut, Journals, Label, Status};
use crate::types::{Failure, lock};

/// What a journal takes beyond its texts: its head, and its place in the map.
const JOURNAL_OVERHEAD: usize = 512;
/// How often a full store looks for expired journals, so that a flood of new keys does not scan it for each.
const SWEEP_WHEN_FULL_MILLIS: i64 = 1000;

pub(super) struct Memory {
    terms: Terms,
    /// Set on first use, since the store may be made outside the runtime whose clock it follows.
    epoch: OnceLock<Instant>,
    map: Mutex<Map>,
}

#[derive(Default)]
struct Map {
    journals: HashMap<String, Journal>,
    /// Twice the size that the last sweep left, so that each new journal pays for a constant share of the next.
    sweep_at: usize,
    swept: Option<i64>,
    bytes: usize,
    limit: usize,
}

struct Journal {
    head: Head,
    label: Label,
    entries: Vec<String>,
    bytes: usize,
}

impl Memory {
    pub(super) fn new(terms: Terms, limit: usize) -> Self {
        Self { terms, epoch: OnceLock::new(), map: Mutex::new(Map { limit, ..Map::default() }) }
    }

    fn with<'a, T>(&'a self, work: impl FnOnce(Ledger<'_, Map>) -> Result<T, Failure> + Send + 'a) -> Fut<'a, T> {
        Box::pin(async move {
            let table = &mut *lock(&self.map);
            let now = millis(self.epoch.get_or_init(Instant::now).elapsed());
            work(Ledger { table, terms: self.terms, now })
        })
    }
}

impl Journals for Memory {
    fn ping(&self) -> Fut<'_, ()> {
        Box::pin(ready(Ok(())))
    }

    fn peek<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.with(move |ledger| ledger.peek(claimant))
    }

    fn claim<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.with(move |mut ledger| ledger.claim(claimant))
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        token: &'a str,
        at: usize,
        entries: &'a [String],
        status: Status,
    ) -> Fut<'a, bool> {
        self.with(move |mut ledger| ledger.append(id, token, at, entries, status))
    }

    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.with(move |mut ledger| ledger.keep_lease(id, token, true))
    }

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()> {
        self.with(move |mut ledger| ledger.keep_lease(id, token, false).map(drop))
    }

    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.with(move |mut ledger| ledger.forget(id, token))
    }

    fn awaiting(&self) -> Fut<'_, Vec<Doubt>> {
        self.with(|Ledger { table, now, .. }| {
            let mut found: Vec<_> = (table.journals.iter())
                .filter(|(_, journal)| journal.head.may_await_approval(now))
                .map(|(id, journal)| Doubt {
                    id: id.to_string(),
                    label: journal.label.clone(),
                    entries: journal.entries.clone(),
                })
                .collect();
            found.sort_by(|a, b| a.id.cmp(&b.id));
            Ok(found)
        })
    }

    fn now(&self) -> Fut<'_, i64> {
        self.with(|ledger| Ok(ledger.now))
    }

    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>> {
        self.with(|Ledger { table, now, .. }| {
            let mut doubts: Vec<_> = (table.journals.iter())
                .filter(|(_, journal)| journal.head.status == Status::InDoubt && !journal.head.is_leased(now))
                .map(|(id, journal)| Doubt {
                    id: id.clone(),
                    label: journal.label.clone(),
                    entries: journal.entries.clone(),
                })
                .collect();
            doubts.sort_by(|a, b| a.id.cmp(&b.id));
            Ok(doubts)
        })
    }
}

impl Table for Map {
    fn head(&self, id: &str) -> Result<Option<Head>, Failure> {
        Ok(self.journals.get(id).map(|journal| journal.head.clone()))
    }

    fn entries(&self, id: &str, from: usize, _: usize) -> Result<Vec<String>, Failure> {
        Ok(self.journals.get(id).and_then(|journal| journal.entries.get(from..)).unwrap_or_default().to_vec())
    }

    fn create(&mut self, id: &str, label: &Label, head: &Head, now: i64) -> Result<(), Failure> {
        let is_due = self.bytes >= self.limit && self.swept.is_none_or(|swept| now - swept >= SWEEP_WHEN_FULL_MILLIS);
        if self.journals.len() >= self.sweep_at || is_due {
            self.journals.retain(|_, journal| !journal.head.is_expired(now));
            (self.bytes, self.swept) = (self.journals.values().map(|journal| journal.bytes).sum(), Some(now));
            self.sweep_at = (2 * self.journals.len()).max(64);
            self.journals.shrink_to(self.sweep_at);
        }
        if self.bytes >= self.limit {
            return Err(Failure::store(format!(
                "the `memory` store holds its limit of {} bytes, and takes no new key until journals expire; raise \
                 `memory_bytes` or shorten `retention` under `[store]`, or use SQLite, PostgreSQL or Redis",
                self.limit
            )));
        }
        let named = label.function.len() + label.key.len() + label.tenant.as_ref().map_or(0, String::len);
        let bytes = JOURNAL_OVERHEAD + named;
        let journal = Journal { head: head.clone(), label: label.clone(), entries: Vec::new(), bytes };
        self.bytes += bytes;
        self.bytes -= self.journals.insert(id.to_owned(), journal).map_or(0, |expired| expired.bytes);
        Ok(())
    }

    fn delete(&mut self, id: &str) -> Result<(), Failure> {
        self.bytes -= self.journals.remove(id).map_or(0, |journal| journal.bytes);
        Ok(())
    }

    fn save(&mut self, id: &str, head: &Head, added: &[String]) -> Result<(), Failure> {
        if let Some(journal) = self.journals.get_mut(id) {
            journal.head.clone_from(head);
            journal.entries.extend_from_slice(added);
            // A journal that has begun may always go on, since it may hold a side effect.
            let bytes: usize = added.iter().map(|entry| size_of::<String>() + entry.len()).sum();
            journal.bytes += bytes;
            self.bytes += bytes;
        }
        Ok(())
    }
}
