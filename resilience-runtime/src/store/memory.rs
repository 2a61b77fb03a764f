//! Journals that last as long as the process.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Mutex, OnceLock};

use tokio::time::Instant;

use super::rules::{Head, Ledger, Table, Terms, millis};
use super::{Claim, Claimant, Doubt, Fut, Journals, Label, Status};
use crate::types::{Failure, lock};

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
}

struct Journal {
    head: Head,
    label: Label,
    entries: Vec<String>,
}

impl Memory {
    pub(super) fn new(terms: Terms) -> Self {
        Self { terms, epoch: OnceLock::new(), map: Mutex::default() }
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
        if self.journals.len() >= self.sweep_at {
            self.journals.retain(|_, journal| !journal.head.is_expired(now));
            self.sweep_at = (2 * self.journals.len()).max(64);
            self.journals.shrink_to(self.sweep_at);
        }
        self.journals.insert(id.to_owned(), Journal { head: head.clone(), label: label.clone(), entries: Vec::new() });
        Ok(())
    }

    fn save(&mut self, id: &str, head: &Head, added: &[String]) -> Result<(), Failure> {
        if let Some(journal) = self.journals.get_mut(id) {
            journal.head.clone_from(head);
            journal.entries.extend_from_slice(added);
        }
        Ok(())
    }
}
