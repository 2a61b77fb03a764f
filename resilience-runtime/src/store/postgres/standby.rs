//! A commit waits only for synchronous standbys. Where there are only others, an effect waits for one of them here.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Shared;
use super::connection::{Connection, Fault};
use super::pool::Priority;
use super::statement::Statement;
use super::table::only;
use crate::types::Failure;

const WAIT: Duration = Duration::from_secs(2);

/// Some services revoke the view, and a query that named it would then fail.
const LOOK: &str = "SELECT
    EXISTS(SELECT FROM resilience_journals WHERE prefix = $1 AND id = $2 AND token = $3 AND length >= $4),
    current_setting('synchronous_standby_names') <> '',
    has_table_privilege('pg_stat_replication', 'SELECT') AND has_table_privilege('pg_replication_slots', 'SELECT')";

/// Logical subscribers and archivers cannot be promoted, so they do not count. A role without `pg_monitor` sees no
/// state: it has only a standby's slot to go by, and knows an archiver only by its name. Some servers refuse to give
/// their own position unless they have a standby.
const PROGRESS: &str = "SELECT count(*) FILTER (WHERE state IS NULL AND flushed IS NULL) > 0,
        (max(flushed - '0/0'))::bigint,
        CASE WHEN count(flushed) > 0 THEN (pg_current_wal_flush_lsn() - '0/0')::bigint END
    FROM (
        SELECT state, CASE
            WHEN state = 'streaming' AND replay_lsn IS NOT NULL THEN flush_lsn
            WHEN state IS NULL THEN restart_lsn
        END AS flushed
        FROM pg_stat_replication LEFT JOIN pg_replication_slots ON active_pid = pid
        WHERE slot_type IS DISTINCT FROM 'logical' AND (state IS NOT NULL
            OR concat(application_name, ' ', slot_name) !~* 'receive_?wal|pg_basebackup|barman|pghoard|wal.?g')
    ) AS standbys";

const HIDDEN: &str = "this role cannot see whether a PostgreSQL standby has the journal, so a failover could repeat the \
    side effect, and it has not run; grant the role `pg_monitor`, give the standby a replication slot, or accept that \
    risk with `allow_volatile = true` under `[store]`";

/// Positions in the write-ahead log.
struct Progress {
    primary: i64,
    best_standby: i64,
}

impl Shared {
    /// It holds no connection between its looks.
    pub(super) async fn wait_for_standby(&self, id: &str, token: &str, length: usize) -> Result<(), Failure> {
        if self.allow_volatile {
            return Ok(());
        }
        let (mut goal, mut pause) = (None, Duration::from_millis(2));
        loop {
            let look = |connection: Arc<Connection>| async move { self.progress(&connection, id, token, length).await };
            let Some(progress) = self.pool.run(Priority::High, look).await? else { return Ok(()) };
            let (position, give_up) = *goal.get_or_insert((progress.primary, Instant::now() + WAIT));
            if progress.best_standby >= position {
                return Ok(());
            }
            if Instant::now() >= give_up {
                return Err(self.pool.failure(
                    "no standby confirmed the write within 2s, so a failover could repeat the side effect, and it has \
                     not run; `allow_volatile = true` under `[store]` accepts that risk",
                ));
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    /// `None` if there is no standby to wait for.
    async fn progress(
        &self,
        connection: &Connection,
        id: &str,
        token: &str,
        length: usize,
    ) -> Result<Option<Progress>, Fault> {
        let rows = connection.query(Statement::new(LOOK).text(&self.prefix).text(id).text(token).count(length)).await?;
        // This may already be the server that took over.
        if !only(&rows)?.try_get::<_, bool>(0)? {
            return Err(Failure::store("the journal has lost its last write, or another call has taken it over").into());
        }
        let (is_synchronous, may_look): (bool, bool) = (only(&rows)?.try_get(1)?, only(&rows)?.try_get(2)?);
        if is_synchronous {
            return Ok(None);
        }
        if !may_look {
            return Err(Failure::store(HIDDEN).into());
        }
        let rows = connection.query(Statement::new(PROGRESS)).await?;
        let row = only(&rows)?;
        let (some_are_hidden, best_standby, primary): (bool, Option<i64>, Option<i64>) =
            (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        if some_are_hidden && best_standby.is_none() {
            return Err(Failure::store(HIDDEN).into());
        }
        Ok(primary.zip(best_standby).map(|(primary, best_standby)| Progress { primary, best_standby }))
    }
}
