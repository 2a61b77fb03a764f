//! The queries of journals.
//!
//! A journal is read in one round trip and written in the next, on the condition that it has not changed. No lock is
//! held in between, so a process that stalls holds up no other, and a write that arrives late or twice does nothing.

use tokio_postgres::Row;

use super::connection::{Connection, Fault};
use super::statement::{NOW, Statement};
use crate::store::rules::{Head, Write};
use crate::store::{Doubt, Label, Status};
use crate::types::Failure;

const UNCHANGED: &str = "prefix = $1 AND id = $2 AND token = $3 AND revision = $4";
/// More out than in: any backlog shrinks, and no call pays much for it or waits for another.
const PURGE: &str = "DELETE FROM resilience_journals WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM resilience_journals WHERE expires_at <= $1 ORDER BY expires_at LIMIT 4 FOR UPDATE SKIP LOCKED))";

pub(super) struct Table<'a> {
    pub(super) connection: &'a Connection,
    pub(super) prefix: &'a str,
}

/// A journal at one moment.
pub(super) struct Snapshot {
    pub(super) now: i64,
    pub(super) head: Option<Head>,
    revision: i64,
    /// Those that were asked for, or none while another token holds the lease.
    pub(super) entries: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Listing {
    InDoubt,
    Awaiting,
}

impl Listing {
    /// A journal has no expiry exactly while it is in doubt, and that column has an index.
    fn condition(self) -> String {
        match self {
            Self::InDoubt => format!("expires_at IS NULL AND (lease_until IS NULL OR lease_until <= {NOW})"),
            Self::Awaiting => format!("(expires_at IS NULL OR awaiting_until > {NOW})"),
        }
    }
}

impl Table<'_> {
    /// With the entries from index `from` on.
    pub(super) async fn read(&self, id: &str, token: &str, from: usize) -> Result<Snapshot, Fault> {
        let sql = format!(
            "SELECT now, revision, fingerprint, status, awaiting_until, length, token, lease_until, expires_at,
                 CASE WHEN length > $4 AND (token = $3 OR lease_until IS NULL OR lease_until <= now) THEN ARRAY(
                     SELECT entry FROM resilience_entries
                     WHERE prefix = $1 AND journal = $2 AND position >= $4 ORDER BY position
                 ) END AS entries
             FROM (SELECT {NOW} AS now OFFSET 0) AS clock LEFT JOIN resilience_journals ON prefix = $1 AND id = $2"
        );
        let statement = Statement::new(sql).text(self.prefix).text(id).text(token).count(from);
        let rows = self.connection.query(statement).await?;
        let row = only(&rows)?;
        let now = row.try_get("now")?;
        let Some(revision) = row.try_get("revision")? else {
            return Ok(Snapshot { now, head: None, revision: 0, entries: Vec::new() });
        };
        let head = Head {
            fingerprint: row.try_get("fingerprint")?,
            status: status(id, row)?,
            length: length(id, row)?,
            token: row.try_get("token")?,
            lease_until: row.try_get("lease_until")?,
            expires_at: row.try_get("expires_at")?,
        };
        Ok(Snapshot { now, head: Some(head), revision, entries: entries(id, row, from)? })
    }

    /// False if the journal is no longer as it was `seen`.
    pub(super) async fn write(&self, id: &str, seen: &Snapshot, write: &Write<'_>) -> Result<bool, Fault> {
        let seen_token = seen.head.as_ref().map_or("", |head| &head.token);
        let if_unchanged =
            |sql: String| Statement::new(sql).text(self.prefix).text(id).text(seen_token).number(seen.revision);
        let delete = || if_unchanged(format!("DELETE FROM resilience_journals WHERE {UNCHANGED} RETURNING 1"));
        let written = match write {
            Write::Create { label, head } => {
                let sql = "INSERT INTO resilience_journals (prefix, id, status, awaiting_until, length, token,
                               lease_until, expires_at, fingerprint, tenant, function, key, revision)
                           VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 1)
                           ON CONFLICT DO NOTHING RETURNING 1";
                let insert = with_head(Statement::new(sql).text(self.prefix).text(id), head).text(&head.fingerprint);
                let insert = insert.bytes(label.tenant.as_deref()).bytes(Some(&label.function)).bytes(Some(&label.key));
                let purge = Statement::new(PURGE).number(seen.now);
                let [_, inserted, _] = self.connection.transact([delete(), insert, purge]).await?;
                inserted
            }
            Write::Update { head, added } => {
                let sql = format!(
                    "WITH saved AS (
                         UPDATE resilience_journals SET status = $5, awaiting_until = $6, length = $7, token = $8,
                             lease_until = $9, expires_at = $10, revision = revision + 1
                         WHERE {UNCHANGED} RETURNING 1
                     ), added AS (
                         INSERT INTO resilience_entries (prefix, journal, position, entry)
                         SELECT $1, $2, $11 + number - 1, entry
                         FROM saved, unnest($12) WITH ORDINALITY AS given (entry, number)
                     )
                     SELECT 1 FROM saved"
                );
                let update = with_head(if_unchanged(sql), head).count(head.length - added.len()).byte_strings(added);
                self.connection.query(update).await?
            }
            Write::Delete => self.connection.query(delete()).await?,
        };
        Ok(!written.is_empty())
    }

    /// In no order.
    pub(super) async fn ids(&self, listing: Listing) -> Result<Vec<String>, Fault> {
        let sql = format!("SELECT id FROM resilience_journals WHERE prefix = $1 AND {}", listing.condition());
        let rows = self.connection.query(Statement::new(sql).text(self.prefix)).await?;
        Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
    }

    /// Those of `ids` that still belong in the listing, in order.
    pub(super) async fn journals(&self, listing: Listing, ids: &[String]) -> Result<Vec<Doubt>, Fault> {
        let sql = format!(
            "SELECT id, tenant, function, key, length, ARRAY(
                 SELECT entry FROM resilience_entries WHERE prefix = $1 AND journal = id ORDER BY position
             ) AS entries
             FROM resilience_journals WHERE prefix = $1 AND id = ANY($2) AND {} ORDER BY id",
            listing.condition()
        );
        let statement = Statement::new(sql).text(self.prefix).texts(ids.iter().map(String::as_str).collect());
        let read = |row: &Row| -> Result<Doubt, Fault> {
            let id: String = row.try_get("id")?;
            let label = Label {
                tenant: row.try_get::<_, Option<_>>("tenant")?.map(|tenant| text(&id, tenant)).transpose()?,
                function: text(&id, row.try_get("function")?)?,
                key: text(&id, row.try_get("key")?)?,
            };
            Ok(Doubt { entries: entries(&id, row, 0)?, label, id })
        };
        self.connection.query(statement).await?.iter().map(read).collect()
    }

    pub(super) async fn now(&self) -> Result<i64, Fault> {
        Ok(only(&self.connection.query(Statement::new(format!("SELECT {NOW}"))).await?)?.try_get(0)?)
    }
}

/// The row of a query that always has one.
pub(super) fn only(rows: &[Row]) -> Result<&Row, Failure> {
    rows.first().ok_or_else(|| Failure::store("a query gave no row"))
}

fn with_head<'a>(statement: Statement<'a>, head: &'a Head) -> Statement<'a> {
    let until = if let Status::Awaiting { until } = head.status { Some(until) } else { None };
    let statement = statement.text(head.status.as_str()).number(until).count(head.length).text(&head.token);
    statement.number(head.lease_until).number(head.expires_at)
}

fn status(id: &str, row: &Row) -> Result<Status, Fault> {
    let stored: &str = row.try_get("status")?;
    let awaiting = row.try_get::<_, Option<i64>>("awaiting_until")?.map(|until| Status::Awaiting { until });
    let mut known = [Status::Open, Status::InDoubt, Status::Finished].into_iter().chain(awaiting);
    let unknown = || Failure::store(format!("journal {id} has an unknown status; upgrade resilience-runtime"));
    Ok(known.find(|status| status.as_str() == stored).ok_or_else(unknown)?)
}

fn length(id: &str, row: &Row) -> Result<usize, Fault> {
    Ok(row.try_get::<_, i64>("length")?.try_into().map_err(|_| damaged(id))?)
}

fn entries(id: &str, row: &Row, from: usize) -> Result<Vec<String>, Fault> {
    let Some(stored) = row.try_get::<_, Option<Vec<Vec<u8>>>>("entries")? else { return Ok(Vec::new()) };
    // Replaying a journal with a hole could repeat an effect.
    if from + stored.len() != length(id, row)? {
        return Err(damaged(id).into());
    }
    Ok(stored.into_iter().map(|entry| text(id, entry)).collect::<Result<_, _>>()?)
}

fn text(id: &str, stored: Vec<u8>) -> Result<String, Failure> {
    String::from_utf8(stored).map_err(|_| damaged(id))
}

fn damaged(id: &str) -> Failure {
    Failure::store(format!("journal {id} is damaged or has lost entries; restore it from a backup"))
}
