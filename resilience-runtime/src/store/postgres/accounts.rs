//! The queries of budgets. Every process writes to an account's one row, so it is locked, for one round trip.

use std::collections::HashMap;

use tokio_postgres::{Error, Row};

use super::connection::{Connection, Fault};
use super::statement::{NOW, Statement};
use crate::store::Account;
use crate::store::rules::millis;
use crate::store::spending::{Book, KEPT, Totals};
use crate::types::Money;

const LOCK: &str = "INSERT INTO resilience_budget_accounts AS stored (prefix, account, spent, held, expires_at)
    VALUES ($1, $2, 0, 0, $3) ON CONFLICT (prefix, account) DO UPDATE SET spent = stored.spent
    RETURNING spent, held, low_under, spent_under";
const SAVE: &str = "WITH removed AS (
        DELETE FROM resilience_budget_holds WHERE prefix = $1 AND account = $2 AND id = ANY($7)
    )
    UPDATE resilience_budget_accounts SET spent = $3, held = $4, low_under = $5, spent_under = $6
    WHERE prefix = $1 AND account = $2";
const ADD_HOLDS: &str = "INSERT INTO resilience_budget_holds (prefix, account, id, amount, expires_at)
    SELECT $1, $2, * FROM unnest($3, $4, $5)";
const PURGE: &str = "DELETE FROM resilience_budget_accounts WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM resilience_budget_accounts WHERE expires_at <= $3 AND (prefix, account) <> ($1, $2)
    ORDER BY expires_at LIMIT 8 FOR UPDATE SKIP LOCKED))";

pub(super) fn key(account: &Account) -> String {
    format!("{}:{}:{}", account.owner, account.period.start, account.period.end)
}

/// An account in an open transaction.
pub(super) struct Locked<'a> {
    connection: &'a Connection,
    prefix: &'a str,
    key: String,
    pub(super) book: Book,
    pub(super) own_limit: Option<Money>,
    pub(super) now: i64,
    stored_holds: HashMap<String, (Money, i64)>,
    is_new: bool,
}

impl<'a> Locked<'a> {
    /// Its book has the holds that have expired, and those of `ids`.
    pub(super) async fn open(
        connection: &'a Connection,
        prefix: &'a str,
        account: &Account,
        ids: Vec<&str>,
    ) -> Result<Self, Error> {
        let key = key(account);
        let clock =
            format!("SELECT {NOW}, (SELECT amount FROM resilience_budget_limits WHERE prefix = $1 AND owner = $2)");
        let holds = "SELECT id, amount, expires_at FROM resilience_budget_holds WHERE prefix = $1 AND account = $2";
        let holds = format!("{holds} AND id = ANY($3) UNION {holds} AND expires_at <= {NOW}");
        // Only a statement that starts after the lock is taken sees what its last holder wrote.
        let [totals, clock, holds] = connection
            .begin([
                Statement::new(LOCK).text(prefix).text(&key).number(account.period.end + millis(KEPT)),
                Statement::new(clock).text(prefix).text(&account.owner),
                Statement::new(holds).text(prefix).text(&key).texts(ids),
            ])
            .await?;
        let money = |row: &Row, column: usize| row.try_get::<_, Option<i64>>(column).map(|amount| amount.map(Money));
        let (mut book, mut now, mut own_limit) = (Book::default(), 0, None);
        // Each of the two gives exactly one row.
        for (totals, clock) in totals.iter().zip(&clock) {
            let (spent, held) = (Money(totals.try_get(0)?), Money(totals.try_get(1)?));
            book.totals = Totals { spent, held, low_under: money(totals, 2)?, spent_under: money(totals, 3)? };
            (now, own_limit) = (clock.try_get(0)?, money(clock, 1)?);
        }
        for hold in &holds {
            book.holds.insert(hold.try_get(0)?, (Money(hold.try_get(1)?), hold.try_get(2)?));
        }
        let (stored_holds, is_new) = (book.holds.clone(), book.totals == Totals::default());
        Ok(Self { connection, prefix, key, book, own_limit, now, stored_holds, is_new })
    }

    pub(super) async fn commit(self) -> Result<(), Error> {
        let Self { connection, prefix, key, book, stored_holds, .. } = &self;
        let of_account = |sql: &'static str| Statement::new(sql).text(prefix).text(key);
        let gone = stored_holds.iter().filter(|(id, hold)| book.holds.get(*id) != Some(hold));
        let gone = gone.map(|(id, _)| id.as_str()).collect();
        let added = book.holds.iter().filter(|(id, hold)| stored_holds.get(*id) != Some(hold));
        let (ids, amounts, expiries) = added.map(|(id, (amount, expiry))| (id.as_str(), amount.0, *expiry)).collect();
        let Totals { spent, held, low_under, spent_under } = book.totals;
        let save = of_account(SAVE).number(spent.0).number(held.0);
        let save = save.number(low_under.map(|it| it.0)).number(spent_under.map(|it| it.0)).texts(gone);
        let add = of_account(ADD_HOLDS).texts(ids).numbers(amounts).numbers(expiries);
        if self.is_new {
            // Each new account clears away a few old ones.
            connection.commit([save, add, of_account(PURGE).number(self.now)]).await
        } else {
            connection.commit([save, add]).await
        }
    }
}

pub(super) async fn set_limit(
    connection: &Connection,
    prefix: &str,
    owner: &str,
    limit: Option<Money>,
) -> Result<(), Fault> {
    let of_owner = |sql: &'static str| Statement::new(sql).text(prefix).text(owner);
    let statement = match limit {
        Some(limit) => of_owner(
            "INSERT INTO resilience_budget_limits (prefix, owner, amount) VALUES ($1, $2, $3)
             ON CONFLICT (prefix, owner) DO UPDATE SET amount = $3",
        )
        .number(limit.0),
        None => of_owner("DELETE FROM resilience_budget_limits WHERE prefix = $1 AND owner = $2"),
    };
    Ok(connection.query(statement).await.map(drop)?)
}
