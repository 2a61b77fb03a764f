//! Budgets in the SQLite file.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension as _, Params, Result, params};

use super::Sqlite;
use super::file::explain;
use crate::store::rules::millis;
use crate::store::spending::{GRACE, KEPT, Totals};
use crate::store::{Account, Balance, Fut, SpendingStore};
use crate::types::Money;

/// One account, inside a transaction.
struct Book<'a> {
    connection: &'a Connection,
    key: String,
    totals: Totals,
    limit: Money,
    now: i64,
}

impl<'a> Book<'a> {
    fn open(connection: &'a Connection, account: &Account, now: i64) -> Result<Self> {
        make_tables(connection)?;
        let key = format!("{}:{}:{}", account.owner, account.period.start, account.period.end);
        let stored = connection
            .prepare_cached("SELECT spent, held, low_under, spent_under FROM budget_accounts WHERE account = ?1")?
            .query_row([&key], |row| <(i64, i64, Option<i64>, Option<i64>)>::try_from(row))
            .optional()?;
        if stored.is_none() {
            // Each new account clears away a few old ones.
            let sweep = "DELETE FROM budget_accounts WHERE account IN
                         (SELECT account FROM budget_accounts WHERE expires_at <= ?1 LIMIT 8)";
            connection.prepare_cached(sweep)?.execute([now])?;
            let expiry = account.period.end + millis(KEPT);
            let insert = "INSERT INTO budget_accounts VALUES (?1, 0, 0, NULL, NULL, ?2)";
            connection.prepare_cached(insert)?.execute(params![key, expiry])?;
        }
        let (spent, held, low_under, spent_under) = stored.unwrap_or_default();
        let (low_under, spent_under) = (low_under.map(Money), spent_under.map(Money));
        let totals = Totals { spent: Money(spent), held: Money(held), low_under, spent_under };
        let own_limit =
            amounts(connection, "SELECT amount FROM budget_limits WHERE owner = ?1", [&account.owner])?.pop();
        Ok(Self { connection, key, totals, limit: own_limit.unwrap_or(account.limit), now })
    }

    fn change<T>(mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.totals;
        let expire = "DELETE FROM budget_holds WHERE account = ?1 AND expires_at <= ?2 RETURNING amount";
        for amount in amounts(self.connection, expire, params![self.key, self.now])? {
            self.totals.replace_hold(amount, amount);
        }
        let result = work(&mut self)?;
        if self.totals != before {
            let Totals { spent, held, low_under, spent_under } = self.totals;
            let [low_under, spent_under] = [low_under, spent_under].map(|limit| limit.map(|limit| limit.0));
            let update = "UPDATE budget_accounts SET spent = ?2, held = ?3, low_under = ?4, spent_under = ?5
                          WHERE account = ?1";
            self.connection.prepare_cached(update)?.execute(params![
                self.key,
                spent.0,
                held.0,
                low_under,
                spent_under
            ])?;
        }
        Ok(result)
    }
}

fn make_tables(connection: &Connection) -> Result<()> {
    if !connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'budget_limits'")?.exists([])? {
        connection.execute_batch(include_str!("spending.sql"))?;
    }
    Ok(())
}

fn amounts(connection: &Connection, sql: &str, params: impl Params) -> Result<Vec<Money>> {
    connection.prepare_cached(sql)?.query_map(params, |row| row.get(0).map(Money))?.collect()
}

impl Sqlite {
    fn with_book<T: Send + 'static>(
        &self,
        account: &Account,
        work: impl Fn(&mut Book<'_>) -> Result<T> + Send + 'static,
    ) -> Fut<'_, T> {
        let account = account.clone();
        self.run(move |ledger| {
            Book::open(ledger.table.0, &account, ledger.now).and_then(|book| book.change(&work)).map_err(explain)
        })
    }
}

impl SpendingStore for Sqlite {
    fn hold<'a>(
        &'a self,
        account: &'a Account,
        id: &'a str,
        amount: Money,
        within: Duration,
    ) -> Fut<'a, (bool, Balance)> {
        let id = id.to_owned();
        self.with_book(account, move |book| {
            let find = "SELECT 1 FROM budget_holds WHERE account = ?1 AND id = ?2";
            if book.connection.prepare_cached(find)?.exists([&book.key, &id])? {
                return Ok((true, book.totals.balance(book.limit)));
            }
            let (fits, balance) = book.totals.hold(amount, book.limit);
            if fits {
                let hold = params![book.key, id, amount.0, book.now + millis(within + GRACE)];
                book.connection.prepare_cached("INSERT INTO budget_holds VALUES (?1, ?2, ?3, ?4)")?.execute(hold)?;
            }
            Ok((fits, balance))
        })
    }

    fn settle<'a>(&'a self, account: &'a Account, id: &'a str, charge: Money) -> Fut<'a, Balance> {
        let id = id.to_owned();
        self.with_book(account, move |book| {
            let remove = "DELETE FROM budget_holds WHERE account = ?1 AND id = ?2 RETURNING amount";
            if let Some(held) = amounts(book.connection, remove, [&book.key, &id])?.pop() {
                book.totals.replace_hold(held, charge);
            }
            Ok(book.totals.announce(book.limit, false))
        })
    }

    fn balance<'a>(&'a self, account: &'a Account) -> Fut<'a, Balance> {
        self.with_book(account, |book| Ok(book.totals.balance(book.limit)))
    }

    fn set_limit<'a>(&'a self, owner: &'a str, limit: Option<Money>) -> Fut<'a, ()> {
        let owner = owner.to_owned();
        self.run(move |ledger| {
            let connection = ledger.table.0;
            let written = make_tables(connection).and_then(|()| match limit {
                Some(limit) => {
                    connection.execute("REPLACE INTO budget_limits VALUES (?1, ?2)", params![owner, limit.0])
                }
                None => connection.execute("DELETE FROM budget_limits WHERE owner = ?1", [&owner]),
            });
            written.map(drop).map_err(explain)
        })
    }
}
