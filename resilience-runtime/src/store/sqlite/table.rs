//! The queries. Each goes through an index, so none slows as the file grows.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, Row, params};

use super::file::explain;
use crate::store::rules::{Head, Table};
use crate::store::{Doubt, Label, Status};
use crate::types::Failure;

pub(super) struct Tables<'a>(pub(super) &'a Connection);

impl Tables<'_> {
    pub(super) fn in_doubt(&self, now: i64) -> Result<Vec<Doubt>, Failure> {
        self.journals(
            "SELECT id, tenant, function, key, length FROM journals INDEXED BY journals_by_expiry
             WHERE expires_at IS NULL AND (lease_until IS NULL OR lease_until <= ?1) ORDER BY id",
            now,
        )
    }

    pub(super) fn awaiting(&self, now: i64) -> Result<Vec<Doubt>, Failure> {
        if self.select("SELECT 1 FROM sqlite_schema WHERE name = 'awaiting'", [], |_| Ok(()))?.is_empty() {
            return Ok(Vec::new());
        }
        self.journals(
            "SELECT id, tenant, function, key, length
             FROM awaiting INDEXED BY awaiting_by_expiry CROSS JOIN journals ON number = journal
             WHERE until > ?1 AND status IN ('awaiting_approval', 'in_doubt') ORDER BY id",
            now,
        )
    }

    /// Older releases refuse a status that they do not know, and so leave a journal that awaits approval alone.
    fn status(&self, id: &str, stored: &str) -> Result<Status, Failure> {
        let plain = [Status::Open, Status::InDoubt, Status::Finished];
        if let Some(status) = plain.into_iter().find(|status| status.as_str() == stored) {
            return Ok(status);
        }
        let unknown = || Failure::store(format!("journal {id} has an unknown status; upgrade resilience-runtime"));
        if stored != "awaiting_approval" {
            return Err(unknown());
        }
        let sql = "SELECT until FROM awaiting WHERE journal = (SELECT number FROM journals WHERE id = ?1)";
        self.select(sql, [id], |row| row.get(0))?.pop().map(|until| Status::Awaiting { until }).ok_or_else(unknown)
    }

    fn journals(&self, sql: &str, now: i64) -> Result<Vec<Doubt>, Failure> {
        let found = self.select(sql, [now], |row| <(String, Option<String>, String, String, Count)>::try_from(row))?;
        (found.into_iter())
            .map(|(id, tenant, function, key, Count(length))| {
                Ok(Doubt { entries: self.entries(&id, 0, length)?, label: Label { tenant, function, key }, id })
            })
            .collect()
    }

    fn select<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Failure> {
        self.0.prepare_cached(sql).and_then(|mut query| query.query_map(params, read)?.collect()).map_err(explain)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<(), Failure> {
        self.0.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).map(drop).map_err(explain)
    }
}

impl Table for Tables<'_> {
    fn head(&self, id: &str) -> Result<Option<Head>, Failure> {
        let sql = "SELECT fingerprint, status, length, token, lease_until, expires_at FROM journals WHERE id = ?1";
        let mut rows = self.select(sql, [id], |row| <(_, String, _, _, _, _)>::try_from(row))?;
        let Some((fingerprint, status, Count(length), token, lease_until, expires_at)) = rows.pop() else {
            return Ok(None);
        };
        Ok(Some(Head { fingerprint, status: self.status(id, &status)?, length, token, lease_until, expires_at }))
    }

    fn entries(&self, id: &str, from: usize, length: usize) -> Result<Vec<String>, Failure> {
        let entries = self.select(
            "SELECT entry FROM entries
             WHERE journal = (SELECT number FROM journals WHERE id = ?1) AND position >= ?2 ORDER BY position",
            params![id, stored(from)],
            |row| row.get(0),
        )?;
        // Replaying a journal with a hole could repeat an effect.
        if from + entries.len() != length {
            return Err(Failure::store(format!("journal {id} has lost entries; restore the file from a backup")));
        }
        Ok(entries)
    }

    fn create(&mut self, id: &str, label: &Label, head: &Head, now: i64) -> Result<(), Failure> {
        self.delete(id)?;
        // Two out for one in: any backlog shrinks, and no call pays much for it.
        self.execute(
            "DELETE FROM journals
             WHERE number IN (SELECT number FROM journals WHERE expires_at <= ?1 ORDER BY expires_at LIMIT 2)",
            [now],
        )?;
        let Label { tenant, function, key } = label;
        let Head { fingerprint, status, length, token, lease_until, expires_at } = head;
        self.execute(
            "INSERT INTO journals
             (id, tenant, function, key, fingerprint, status, length, token, lease_until, expires_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
            params![
                id,
                tenant,
                function,
                key,
                fingerprint,
                status.as_str(),
                stored(*length),
                token,
                lease_until,
                expires_at
            ],
        )
    }

    fn delete(&mut self, id: &str) -> Result<(), Failure> {
        self.execute("DELETE FROM journals WHERE id = ?1", [id])
    }

    fn save(&mut self, id: &str, head: &Head, added: &[String]) -> Result<(), Failure> {
        self.execute(
            "UPDATE journals SET status = ?2, length = ?3, token = ?4, lease_until = ?5, expires_at = ?6 WHERE id = ?1",
            params![id, head.status.as_str(), stored(head.length), head.token, head.lease_until, head.expires_at],
        )?;
        if let Status::Awaiting { until } = head.status {
            self.0.execute_batch(include_str!("awaiting.sql")).map_err(explain)?;
            let sql = "REPLACE INTO awaiting (journal, until) SELECT number, ?2 FROM journals WHERE id = ?1";
            self.execute(sql, params![id, until])?;
        }
        (head.length - added.len()..).zip(added).try_for_each(|(position, entry)| {
            self.execute(
                "INSERT INTO entries (journal, position, entry) SELECT number, ?2, ?3 FROM journals WHERE id = ?1",
                params![id, stored(position), entry],
            )
        })
    }
}

/// A length or a position. Whether rusqlite takes a `usize` depends on its release.
struct Count(usize);

impl FromSql for Count {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let stored = value.as_i64()?;
        stored.try_into().map(Self).map_err(|_| FromSqlError::OutOfRange(stored))
    }
}

/// No journal comes near the limit.
fn stored(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
