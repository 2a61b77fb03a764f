//! A commit waits only for synchronous standbys. Where there are only others, an effect waits for one of them here.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Shared;
use super::connection::{Connection, Fault};
use super::pool::Priority;
use super::statement::Statement;
use super::table::only;
use crate::types::{Failure, lock};

const WAIT: Duration = Duration::from_secs(2);
/// How long a standby without a slot is still expected after it was last seen. A failover is decided sooner.
const REMEMBERED: Duration = Duration::from_secs(60);
/// How long the finding that no standby is hidden is relied on.
const CHECKED: Duration = Duration::from_secs(1);

const HAS_ENTRY: &str =
    "SELECT EXISTS(SELECT FROM resilience_journals WHERE prefix = $1 AND id = $2 AND token = $3 AND length >= $4)";

/// Some services revoke the views, and a query that named them would then fail.
const SERVER: &str = "SELECT current_setting('synchronous_standby_names') <> '',
    has_table_privilege('pg_stat_replication', 'SELECT') AND has_table_privilege('pg_replication_slots', 'SELECT'),
    pg_postmaster_start_time()::text";

/// Logical subscribers and archivers cannot be promoted, so they do not count. A standby that is not connected, or
/// whose state this role may not see, has only its slot to go by, and an archiver is then known only by its name. Some
/// servers refuse to give their own position unless they have a standby.
const PROGRESS: &str = "SELECT count(*) FILTER (WHERE pid IS NOT NULL AND state IS NULL AND flushed IS NULL) > 0,
        (max(flushed - '0/0'))::bigint,
        CASE WHEN count(flushed) > 0 THEN (pg_current_wal_flush_lsn() - '0/0')::bigint END
    FROM (
        SELECT pid, state, CASE
            WHEN state IN ('streaming', 'catchup') AND replay_lsn IS NOT NULL THEN flush_lsn
            WHEN name !~* archivers THEN restart_lsn
        END AS flushed
        FROM pg_stat_replication FULL JOIN pg_replication_slots ON active_pid = pid,
            concat(application_name, ' ', slot_name) AS name,
            concat('receive_?wal|pg_basebackup|barman|pghoard|wal.?g') AS archivers
        WHERE slot_type IS DISTINCT FROM 'logical' AND (state IS NOT NULL OR name !~* archivers)
    ) AS standbys";

const HIDDEN: &str = "this role cannot see whether a PostgreSQL standby has the journal, so a failover could repeat a \
    side effect; grant the role `pg_monitor`, give the standby a replication slot, or accept that risk with \
    `allow_volatile = true` under `[store]`";
const UNCONFIRMED: &str = "no standby confirmed the write within 2s, so a failover could repeat the side effect, and it \
    has not run. If a standby is gone for good, drop its slot with `pg_drop_replication_slot`; `allow_volatile = true` \
    under `[store]` accepts the risk";

#[derive(Default)]
pub(super) struct Memory {
    /// The server that last had a standby, by the time of its start, and when that was seen.
    last_seen: Mutex<Option<(String, Instant)>>,
    checked_at: Mutex<Option<Instant>>,
}

enum Standbys {
    /// There is none, or the commit has waited for it.
    NoneToWaitFor,
    Hidden,
    /// One was there a moment ago, and may yet be promoted.
    Missing,
    /// Positions in the write-ahead log.
    At {
        primary: i64,
        best_standby: i64,
    },
}

impl Shared {
    /// Refuses side effects before any request, where `wait_for_standby` would refuse each of them.
    pub(super) async fn check_standbys(&self) -> Result<(), Failure> {
        if self.allow_volatile || lock(&self.standbys.checked_at).is_some_and(|at| at.elapsed() < CHECKED) {
            return Ok(());
        }
        let look = |connection: Arc<Connection>| async move { self.look(&connection).await };
        if let Standbys::Hidden = self.pool.run(Priority::High, look).await? {
            return Err(Failure::config(HIDDEN));
        }
        *lock(&self.standbys.checked_at) = Some(Instant::now());
        Ok(())
    }

    /// It holds no connection between its looks.
    pub(super) async fn wait_for_standby(&self, id: &str, token: &str, length: usize) -> Result<(), Failure> {
        if self.allow_volatile {
            return Ok(());
        }
        let (mut goal, mut give_up, mut pause) = (None, None, Duration::from_millis(2));
        loop {
            let look = |connection: Arc<Connection>| async move {
                let standbys = self.look(&connection).await?;
                // This may already be the server that took over.
                let has_entry = Statement::new(HAS_ENTRY).text(&self.prefix).text(id).text(token).count(length);
                if only(&connection.query(has_entry).await?)?.try_get(0)? {
                    return Ok(standbys);
                }
                Err(Failure::store("the journal has lost its last write, or another call has taken it over").into())
            };
            match self.pool.run(Priority::High, look).await? {
                Standbys::NoneToWaitFor => return Ok(()),
                Standbys::Hidden => return Err(Failure::store(HIDDEN)),
                Standbys::At { primary, best_standby } if best_standby >= *goal.get_or_insert(primary) => return Ok(()),
                Standbys::At { .. } | Standbys::Missing => {}
            }
            if Instant::now() >= *give_up.get_or_insert(Instant::now() + WAIT) {
                return Err(self.pool.failure(UNCONFIRMED));
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(200));
        }
    }

    async fn look(&self, connection: &Connection) -> Result<Standbys, Fault> {
        let rows = connection.query(Statement::new(SERVER)).await?;
        let row = only(&rows)?;
        let (is_synchronous, may_look, server): (bool, bool, String) =
            (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        if is_synchronous {
            return Ok(Standbys::NoneToWaitFor);
        }
        if !may_look {
            return Ok(Standbys::Hidden);
        }
        let rows = connection.query(Statement::new(PROGRESS)).await?;
        let row = only(&rows)?;
        let mut last_seen = lock(&self.standbys.last_seen);
        let is_expected = last_seen.as_ref().is_some_and(|(seen, at)| *seen == server && at.elapsed() < REMEMBERED);
        Ok(match (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?) {
            (_, Some(best_standby), Some(primary)) => {
                *last_seen = Some((server, Instant::now()));
                Standbys::At { primary, best_standby }
            }
            (true, ..) => Standbys::Hidden,
            _ if is_expected => Standbys::Missing,
            _ => Standbys::NoneToWaitFor,
        })
    }
}
