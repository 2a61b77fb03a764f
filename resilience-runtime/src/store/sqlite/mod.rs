//! Journals in a SQLite file that several processes may share.

mod file;
mod spending;
mod table;
mod worker;

use super::rules::{Ledger, Terms};
use super::{Claim, Claimant, Doubt, Fut, Journals, Status};
use crate::types::Failure;
use table::Tables;
use worker::Worker;

pub(super) struct Sqlite {
    worker: Worker,
}

impl Sqlite {
    pub(super) fn new(path: &str, terms: Terms) -> Result<Self, Failure> {
        if path == ":memory:" {
            return Err(Failure::config("for a store with no file, write `memory` as its URL"));
        }
        if path.contains('?') {
            return Err(Failure::config("a SQLite store's URL takes no options: remove the `?` and what follows"));
        }
        // Absolute, so that it survives a change of directory and SQLite never reads it as a `file:` URI.
        let path = std::path::absolute(path).map_err(|error| {
            Failure::config(format!("a SQLite store's URL must name a file, as `sqlite://ledger.db` does: {error}"))
        })?;
        Ok(Self { worker: Worker::new(path, terms) })
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Ledger<'_, Tables<'_>>) -> Result<T, Failure> + Send + 'static,
    ) -> Fut<'_, T> {
        Box::pin(self.worker.run(work))
    }

    fn claim_or_peek(&self, claimant: Claimant<'_>, writes: bool) -> Fut<'_, Claim> {
        let Claimant { id, token, label, fingerprint, reopen } = claimant;
        let (id, token, label) = (id.to_owned(), token.to_owned(), label.clone());
        let fingerprint = fingerprint.map(str::to_owned);
        self.run(move |ledger| {
            let fingerprint = fingerprint.as_deref();
            let claimant = Claimant { id: &id, token: &token, label: &label, fingerprint, reopen };
            if writes { ledger.claim(claimant) } else { ledger.peek(claimant) }
        })
    }

    fn keep_lease(&self, id: &str, token: &str, keep: bool) -> Fut<'_, bool> {
        let (id, token) = (id.to_owned(), token.to_owned());
        self.run(move |ledger| ledger.keep_lease(&id, &token, keep))
    }
}

impl Journals for Sqlite {
    fn ping(&self) -> Fut<'_, ()> {
        self.run(|_| Ok(()))
    }

    fn peek<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.claim_or_peek(claimant, false)
    }

    fn claim<'a>(&'a self, claimant: Claimant<'a>) -> Fut<'a, Claim> {
        self.claim_or_peek(claimant, true)
    }

    fn append<'a>(
        &'a self,
        id: &'a str,
        token: &'a str,
        at: usize,
        entries: &'a [String],
        status: Status,
    ) -> Fut<'a, bool> {
        let (id, token, entries) = (id.to_owned(), token.to_owned(), entries.to_vec());
        self.run(move |ledger| ledger.append(&id, &token, at, &entries, status))
    }

    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.keep_lease(id, token, true)
    }

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()> {
        Box::pin(async move { self.keep_lease(id, token, false).await.map(drop) })
    }

    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        let (id, token) = (id.to_owned(), token.to_owned());
        self.run(move |ledger| ledger.forget(&id, &token))
    }

    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>> {
        self.run(|ledger| ledger.table.in_doubt(ledger.now))
    }

    fn awaiting(&self) -> Fut<'_, Vec<Doubt>> {
        self.run(|ledger| ledger.table.awaiting(ledger.now))
    }

    fn now(&self) -> Fut<'_, i64> {
        self.run(|ledger| Ok(ledger.now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Label;

    #[tokio::test]
    async fn a_full_file_takes_none_of_an_append_until_there_is_room() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ledger.db");
        let store = Sqlite::new(path.to_str().unwrap(), Terms { lease: 600_000, retention: 0 }).unwrap();
        let label = Label { tenant: None, function: "f".into(), key: "k".into() };
        let claimant = Claimant { id: "id", token: "a", label: &label, fingerprint: Some(""), reopen: false };
        store.claim(claimant).await.unwrap();

        // The limit belongs to the connection, so it ends with the failure.
        store
            .run(|ledger| ledger.table.0.pragma_update(None, "max_page_count", 1).map_err(file::explain))
            .await
            .unwrap();
        let entries = ["small".to_owned(), "large".repeat(10_000)];
        let failure = store.append("id", "a", 0, &entries, Status::Open).await.unwrap_err();
        assert!(failure.message.contains("free some space"), "{}", failure.message);
        assert_eq!(store.claim(claimant).await, Ok(Claim::Granted(Vec::new())));
        assert_eq!(store.append("id", "a", 0, &entries, Status::Open).await, Ok(true));
    }
}
