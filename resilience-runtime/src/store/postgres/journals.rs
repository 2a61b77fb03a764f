//! Applies the rules of journals to the table.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::connection::{Connection, Fault};
use super::pool::Priority;
use super::table::{Listing, Snapshot, Table};
use super::{Postgres, Shared};
use crate::store::rules::{Append, Decision, Rules};
use crate::store::{Claim, Claimant, Doubt, Fut, Journals, Status};
use crate::types::{Failure, lock};

/// An index past any entry, for an operation that needs none.
const NO_ENTRIES: usize = usize::MAX;

/// Keeps each token's operations in order, so that the release of a dropped call cannot overtake its claim.
#[derive(Default)]
pub(super) struct Order(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl Order {
    async fn in_turn<T>(&self, key: String, work: impl Future<Output = T>) -> T {
        let queue = Arc::clone(lock(&self.0).entry(key.clone()).or_default());
        let turn = queue.lock_owned().await;
        let outcome = work.await;
        drop(turn);
        let mut queues = lock(&self.0);
        if queues.get(&key).is_some_and(|queue| Arc::strong_count(queue) == 1) {
            queues.remove(&key);
        }
        outcome
    }
}

/// One operation on one journal.
struct Operation<I, T> {
    id: String,
    token: String,
    /// The first entry that `decide` needs.
    from: usize,
    input: I,
    /// It may be asked more than once.
    decide: for<'a> fn(&'a Self, Rules, &Snapshot) -> Result<Decision<'a, T>, Failure>,
}

impl<I, T> Operation<I, T> {
    async fn apply(&self, shared: &Shared, connection: Arc<Connection>) -> Result<T, Fault> {
        let table = shared.table(&connection);
        // Each further round means that another's write has succeeded.
        loop {
            let seen = table.read(&self.id, &self.token, self.from).await?;
            let Decision { reply, write } = (self.decide)(self, Rules { terms: shared.terms, now: seen.now }, &seen)?;
            let Some(write) = write else { return Ok(reply) };
            if table.write(&self.id, &seen, &write).await? {
                return Ok(reply);
            }
        }
    }
}

impl Shared {
    fn table<'a>(&'a self, connection: &'a Connection) -> Table<'a> {
        Table { connection, prefix: &self.prefix }
    }
}

impl Postgres {
    fn perform<I, T>(&self, priority: Priority, operation: Operation<I, T>) -> Fut<'_, T>
    where
        I: Send + Sync + 'static,
        T: Send + 'static,
    {
        self.run(move |shared| async move {
            let work = shared.pool.run(priority, |connection| operation.apply(&shared, connection));
            shared.order.in_turn(format!("{} {}", operation.id, operation.token), work).await
        })
    }

    fn claim_or_peek(&self, claimant: Claimant<'_>, writes: bool) -> Fut<'_, Claim> {
        let Claimant { id, token, label, fingerprint, reopen } = claimant;
        let operation = Operation {
            id: id.to_owned(),
            token: token.to_owned(),
            from: 0,
            input: (label.clone(), fingerprint.map(str::to_owned), reopen, writes),
            decide: |Operation { id, token, input: (label, fingerprint, reopen, writes), .. }, rules, seen| {
                let claimant = Claimant { id, token, label, fingerprint: fingerprint.as_deref(), reopen: *reopen };
                let Decision { reply, write } = rules.claim(seen.head.clone(), claimant);
                // An expired journal still has entries, which do not count.
                let entries = seen.entries.iter().take(reply.length()).cloned().collect();
                Ok(Decision { reply: reply.with_entries(entries), write: write.filter(|_| *writes) })
            },
        };
        self.perform(Priority::Low, operation)
    }

    fn keep_lease(&self, id: &str, token: &str, keep: bool) -> Fut<'_, bool> {
        let operation = Operation {
            id: id.to_owned(),
            token: token.to_owned(),
            from: NO_ENTRIES,
            input: keep,
            decide: |it, rules, seen| Ok(rules.keep_lease(seen.head.clone(), &it.token, it.input)),
        };
        self.perform(Priority::High, operation)
    }

    fn list(&self, listing: Listing) -> Fut<'_, Vec<Doubt>> {
        self.run(move |shared| async move {
            let shared = &*shared;
            let find = |connection: Arc<Connection>| async move { shared.table(&connection).ids(listing).await };
            let mut ids = shared.pool.run(Priority::Low, find).await?;
            ids.sort();
            let mut found = Vec::new();
            // In pieces, so that a long list neither runs out of time nor holds up other calls.
            for ids in ids.chunks(128) {
                let read =
                    |connection: Arc<Connection>| async move { shared.table(&connection).journals(listing, ids).await };
                found.extend(shared.pool.run(Priority::Low, read).await?);
            }
            Ok(found)
        })
    }
}

impl Journals for Postgres {
    fn ping(&self) -> Fut<'_, ()> {
        // No token owns this journal, so it is only read, which shows that the role may.
        Box::pin(async move {
            self.keep_lease("", "", true).await?;
            if let Err(failure) = self.check_durability().await {
                tracing::warn!(cause = failure.message, "keyed calls with side effects will be refused");
            }
            Ok(())
        })
    }

    fn check_durability(&self) -> Fut<'_, ()> {
        self.run(|shared| async move { shared.check_standbys().await })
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
        let operation = Operation {
            id: id.to_owned(),
            token: token.to_owned(),
            from: at,
            input: (entries.to_vec(), status),
            decide: |Operation { id, token, from, input: (entries, status), .. }, rules, seen| {
                let append = Append { id, token, at: *from, entries, status: *status };
                rules.append(seen.head.clone(), &seen.entries, append)
            },
        };
        self.perform(Priority::High, operation)
    }

    fn wait_for_replica<'a>(&'a self, id: &'a str, token: &'a str, length: usize) -> Fut<'a, ()> {
        let (id, token) = (id.to_owned(), token.to_owned());
        self.run(move |shared| async move { shared.wait_for_standby(&id, &token, length).await })
    }

    fn renew<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        self.keep_lease(id, token, true)
    }

    fn release<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, ()> {
        Box::pin(async move { self.keep_lease(id, token, false).await.map(drop) })
    }

    fn forget<'a>(&'a self, id: &'a str, token: &'a str) -> Fut<'a, bool> {
        let operation = Operation {
            id: id.to_owned(),
            token: token.to_owned(),
            from: NO_ENTRIES,
            input: AtomicBool::new(false),
            decide: |Operation { token, input: was_sent, .. }, rules, seen| {
                let Decision { reply, write } = rules.forget(seen.head.clone(), token);
                // After a lost reply, a journal that has gone is one that we deleted.
                let has_gone = was_sent.swap(write.is_some(), Relaxed) && seen.head.is_none();
                Ok(Decision { reply: reply || has_gone, write })
            },
        };
        self.perform(Priority::High, operation)
    }

    fn in_doubt(&self) -> Fut<'_, Vec<Doubt>> {
        self.list(Listing::InDoubt)
    }

    fn awaiting(&self) -> Fut<'_, Vec<Doubt>> {
        self.list(Listing::Awaiting)
    }

    fn now(&self) -> Fut<'_, i64> {
        self.run(|shared| async move {
            let shared = &*shared;
            let ask = |connection: Arc<Connection>| async move { shared.table(&connection).now().await };
            shared.pool.run(Priority::High, ask).await
        })
    }
}
