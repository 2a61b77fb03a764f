//! What each budget has spent and holds, and the rules that every store follows for it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::Fut;
use super::rules::millis;
use crate::types::{Money, lock};

/// How long past its request's latest end a hold lasts, for a process that is paused or a store that is slow.
pub(super) const GRACE: Duration = Duration::from_secs(30);
/// How long an account is kept after its period, for requests that are still running.
#[cfg(any(feature = "sqlite", feature = "redis", feature = "postgres"))]
pub(super) const KEPT: Duration = Duration::from_secs(8 * 24 * 3600);

/// One budget's spending by one tenant in one period.
#[derive(Clone, Debug)]
pub(crate) struct Account {
    /// 32 hex digits for the budget and the tenant.
    pub(crate) owner: String,
    /// In milliseconds since 1970.
    pub(crate) period: Range<i64>,
    /// It applies unless the owner has been given another.
    pub(crate) limit: Money,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Balance {
    pub(crate) limit: Money,
    pub(crate) spent: Money,
    pub(crate) held: Money,
    /// Each is true for one operation in all the processes, for each account and limit.
    pub(crate) became_low: bool,
    pub(crate) became_spent: bool,
}

/// Each operation is atomic, starts at its first poll, and may safely be sent twice. It first
/// charges the expired holds in full, since their requests may have been billed.
pub(crate) trait SpendingStore: Send + Sync {
    /// Milliseconds since 1970.
    fn now(&self) -> i64 {
        wall_clock()
    }

    /// Takes the hold if it fits beside what is spent and held. Its request ends `within` this time.
    fn hold<'a>(
        &'a self,
        account: &'a Account,
        id: &'a str,
        amount: Money,
        within: Duration,
    ) -> Fut<'a, (bool, Balance)>;

    /// Replaces the hold with a charge. It does nothing if the hold has been settled or has expired.
    fn settle<'a>(&'a self, account: &'a Account, id: &'a str, charge: Money) -> Fut<'a, Balance>;

    fn balance<'a>(&'a self, account: &'a Account) -> Fut<'a, Balance>;

    /// Gives an owner its own limit for every period, or takes that away.
    fn set_limit<'a>(&'a self, owner: &'a str, limit: Option<Money>) -> Fut<'a, ()>;
}

fn wall_clock() -> i64 {
    millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// An account's running figures. `spending.lua` has the same rules.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Totals {
    pub(super) spent: Money,
    pub(super) held: Money,
    /// The limits under which each alert was last raised.
    pub(super) low_under: Option<Money>,
    pub(super) spent_under: Option<Money>,
}

impl Totals {
    pub(super) fn replace_hold(&mut self, held: Money, charge: Money) {
        (self.held, self.spent) = (self.held - held, self.spent + charge);
    }

    /// Takes a new hold, if it fits.
    pub(super) fn hold(&mut self, amount: Money, limit: Money) -> (bool, Balance) {
        let fits = self.spent + self.held + amount <= limit;
        if fits {
            self.held = self.held + amount;
        }
        // One request that could never fit does not show that the budget is spent.
        let is_turned_away = amount <= limit && self.spent + amount > limit;
        (fits, self.announce(limit, is_turned_away))
    }

    /// The balance, with the alerts that are now due.
    pub(super) fn announce(&mut self, limit: Money, is_turned_away: bool) -> Balance {
        let is_low = self.spent > Money::ZERO && self.spent.0 >= limit.0 - limit.0 / 5;
        let is_spent = is_turned_away || self.spent >= limit;
        Balance {
            became_low: is_low && self.low_under.replace(limit) != Some(limit),
            became_spent: is_spent && self.spent_under.replace(limit) != Some(limit),
            ..self.balance(limit)
        }
    }

    pub(super) fn balance(&self, limit: Money) -> Balance {
        Balance { limit, spent: self.spent, held: self.held, ..Balance::default() }
    }
}

/// An account, with at least the holds that have expired and those that its next operations name.
#[derive(Default)]
pub(super) struct Book {
    pub(super) totals: Totals,
    /// Each with its amount and expiry.
    pub(super) holds: HashMap<String, (Money, i64)>,
    /// No hold expires sooner.
    pub(super) next_expiry: i64,
}

impl Book {
    pub(super) fn charge_expired(&mut self, now: i64) {
        if self.next_expiry <= now {
            for (_, (amount, _)) in self.holds.extract_if(|_, (_, expiry)| *expiry <= now) {
                self.totals.replace_hold(amount, amount);
            }
            self.next_expiry = self.holds.values().map(|(_, expiry)| *expiry).min().unwrap_or(i64::MAX);
        }
    }

    pub(super) fn hold(&mut self, id: &str, amount: Money, expiry: i64, limit: Money) -> (bool, Balance) {
        if self.holds.contains_key(id) {
            return (true, self.totals.balance(limit));
        }
        let (fits, balance) = self.totals.hold(amount, limit);
        if fits {
            self.holds.insert(id.to_owned(), (amount, expiry));
            self.next_expiry = self.next_expiry.min(expiry);
        }
        (fits, balance)
    }

    pub(super) fn settle(&mut self, id: &str, charge: Money, limit: Money) -> Balance {
        if let Some((held, _)) = self.holds.remove(id) {
            self.totals.replace_hold(held, charge);
        }
        self.totals.announce(limit, false)
    }
}

/// Spending that lasts as long as the process.
#[derive(Default)]
pub(super) struct MemorySpending {
    /// One moment on both clocks.
    epoch: OnceLock<(Instant, i64)>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    accounts: HashMap<(String, Range<i64>), Book>,
    limits: HashMap<String, Money>,
    sweep_at: usize,
}

impl MemorySpending {
    fn with<'a, T>(
        &'a self,
        account: &'a Account,
        work: impl FnOnce(&mut Book, Money, i64) -> T + Send + 'a,
    ) -> Fut<'a, T> {
        Box::pin(async move {
            let (Books { accounts, limits, sweep_at }, now) = (&mut *lock(&self.books), self.now());
            if accounts.len() >= *sweep_at {
                accounts.retain(|(_, period), _| now < period.end);
                *sweep_at = accounts.len() * 2 + 64;
            }
            let book = accounts.entry((account.owner.clone(), account.period.clone())).or_default();
            book.charge_expired(now);
            Ok(work(book, limits.get(&account.owner).copied().unwrap_or(account.limit), now))
        })
    }
}

impl SpendingStore for MemorySpending {
    /// It runs ahead of the wall clock only when a test advances Tokio's.
    fn now(&self) -> i64 {
        let (since, wall) = self.epoch.get_or_init(|| (Instant::now(), wall_clock()));
        wall_clock().max(wall + millis(since.elapsed()))
    }

    fn hold<'a>(
        &'a self,
        account: &'a Account,
        id: &'a str,
        amount: Money,
        within: Duration,
    ) -> Fut<'a, (bool, Balance)> {
        self.with(account, move |book, limit, now| book.hold(id, amount, now + millis(within + GRACE), limit))
    }

    fn settle<'a>(&'a self, account: &'a Account, id: &'a str, charge: Money) -> Fut<'a, Balance> {
        self.with(account, move |book, limit, _| book.settle(id, charge, limit))
    }

    fn balance<'a>(&'a self, account: &'a Account) -> Fut<'a, Balance> {
        self.with(account, |book, limit, _| book.totals.balance(limit))
    }

    fn set_limit<'a>(&'a self, owner: &'a str, limit: Option<Money>) -> Fut<'a, ()> {
        Box::pin(async move {
            let limits = &mut lock(&self.books).limits;
            match limit {
                Some(limit) => limits.insert(owner.to_owned(), limit),
                None => limits.remove(owner),
            };
            Ok(())
        })
    }
}
