//! Budgets. The operations that queue up for one account share a transaction, so its lock is taken once for them all,
//! and a busy account needs only one connection.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::oneshot;

use super::accounts::{self, Locked};
use super::connection::{Connection, Fault};
use super::pool::Priority;
use super::{Postgres, Shared};
use crate::store::rules::millis;
use crate::store::spending::GRACE;
use crate::store::{Account, Balance, Fut, SpendingStore};
use crate::types::{Failure, Money, lock};

/// An account is here for as long as a task serves it.
#[derive(Default)]
pub(super) struct Queues(Mutex<HashMap<String, Vec<Request>>>);

struct Request {
    operation: Operation,
    /// The hold's.
    id: String,
    limit: Money,
    reply: oneshot::Sender<Result<(bool, Balance), Failure>>,
}

#[derive(Clone, Copy)]
enum Operation {
    Hold { amount: Money, lasts: i64 },
    Settle { charge: Money },
    Balance,
}

impl Queues {
    /// `None` ends the service of this account.
    fn next_batch(&self, key: &str) -> Option<Vec<Request>> {
        let mut queues = lock(&self.0);
        let queue = queues.remove(key).filter(|queue| !queue.is_empty())?;
        // A batch may be sent twice. If it both took a hold and settled it, it would then charge twice.
        let mut named = HashSet::new();
        let (batch, later) = queue.into_iter().partition(|it| it.id.is_empty() || named.insert(it.id.clone()));
        queues.insert(key.to_owned(), later);
        Some(batch)
    }

    /// True if no task serves this account yet.
    fn push(&self, key: String, request: Request) -> bool {
        let mut queues = lock(&self.0);
        let is_first = !queues.contains_key(&key);
        queues.entry(key).or_default().push(request);
        is_first
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, account: Account) {
        while let Some(batch) = self.queues.next_batch(&accounts::key(&account)) {
            let outcome = self.pool.run(Priority::High, |connection| self.apply(connection, &account, &batch)).await;
            for (position, request) in batch.into_iter().enumerate() {
                _ = request.reply.send(outcome.as_ref().map(|replies| replies[position]).map_err(Failure::clone));
            }
        }
    }

    async fn apply(
        &self,
        connection: Arc<Connection>,
        account: &Account,
        batch: &[Request],
    ) -> Result<Vec<(bool, Balance)>, Fault> {
        let ids = batch.iter().map(|request| request.id.as_str()).collect();
        let mut locked = Locked::open(&connection, &self.prefix, account, ids).await?;
        locked.book.charge_expired(locked.now);
        let mut replies = Vec::new();
        for Request { operation, id, limit, .. } in batch {
            let (book, limit) = (&mut locked.book, locked.own_limit.unwrap_or(*limit));
            replies.push(match *operation {
                Operation::Hold { amount, lasts } => book.hold(id, amount, locked.now + lasts, limit),
                Operation::Settle { charge } => (false, book.settle(id, charge, limit)),
                Operation::Balance => (false, book.totals.balance(limit)),
            });
        }
        locked.commit().await?;
        Ok(replies)
    }
}

impl Postgres {
    fn ask(&self, account: &Account, id: &str, operation: Operation) -> Fut<'_, (bool, Balance)> {
        let (reply, outcome) = oneshot::channel();
        let (request, account) =
            (Request { operation, id: id.to_owned(), limit: account.limit, reply }, account.clone());
        self.run(move |shared| async move {
            if shared.queues.push(accounts::key(&account), request) {
                tokio::spawn(Arc::clone(&shared).serve(account));
            }
            outcome.await.unwrap_or_else(|_| Err(shared.pool.failure("its thread has ended")))
        })
    }
}

impl SpendingStore for Postgres {
    fn hold<'a>(
        &'a self,
        account: &'a Account,
        id: &'a str,
        amount: Money,
        within: Duration,
    ) -> Fut<'a, (bool, Balance)> {
        self.ask(account, id, Operation::Hold { amount, lasts: millis(within.saturating_add(GRACE)) })
    }

    fn settle<'a>(&'a self, account: &'a Account, id: &'a str, charge: Money) -> Fut<'a, Balance> {
        Box::pin(async move { Ok(self.ask(account, id, Operation::Settle { charge }).await?.1) })
    }

    fn balance<'a>(&'a self, account: &'a Account) -> Fut<'a, Balance> {
        Box::pin(async move { Ok(self.ask(account, "", Operation::Balance).await?.1) })
    }

    fn set_limit<'a>(&'a self, owner: &'a str, limit: Option<Money>) -> Fut<'a, ()> {
        let owner = owner.to_owned();
        self.run(move |shared| async move {
            let (prefix, owner) = (&shared.prefix, &owner);
            let write = |connection: Arc<Connection>| async move {
                accounts::set_limit(&connection, prefix, owner, limit).await
            };
            shared.pool.run(Priority::High, write).await
        })
    }
}
