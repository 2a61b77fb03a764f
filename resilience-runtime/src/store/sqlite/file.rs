//! Opens the file, and makes sure that it is ours before anything is written to it.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, MAIN_DB, TransactionBehavior};

use crate::types::Failure;

const FORMAT: i64 = 1;
/// "RSLJ", in the file's header.
const APPLICATION_ID: i64 = 0x5253_4c4a;

pub(super) enum Trouble {
    /// Another connection holds the lock.
    Locked,
    Failed(Failure),
}

impl From<rusqlite::Error> for Trouble {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::FileLockingProtocolFailed) => Self::Locked,
            _ => Self::Failed(explain(error)),
        }
    }
}

pub(super) fn explain(error: rusqlite::Error) -> Failure {
    let fix = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => "; restore it from a backup or name another file",
        Some(ErrorCode::DiskFull) => "; free some space",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => "; it must be a writable file in a writable folder",
        _ => "",
    };
    Failure::store(format!("{error}{fix}"))
}

fn refuse(reason: impl Into<String>) -> Trouble {
    Trouble::Failed(Failure::store(reason))
}

pub(super) struct File(Connection);

impl File {
    pub(super) fn open(path: &Path) -> Result<Self, Trouble> {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|error| refuse(format!("cannot create its folder: {error}")))?;
        }
        #[cfg(unix)]
        create_private(path);
        let connection = Connection::open(path)?;
        // Before any read, which would leave a read-only `-wal` behind and so outlast the repair.
        if connection.is_readonly(MAIN_DB)? {
            return Err(refuse("the file is read-only; make it writable"));
        }
        // The worker waits for locks itself: SQLite skips its busy handler when switching to WAL.
        connection.busy_timeout(Duration::ZERO)?;
        // Closing a file that we refuse must not fold its log into it.
        connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        is_blank(&connection)?;
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA journal_mode = WAL;",
        )?;
        Ok(Self(connection))
    }

    /// Runs `work` under the write lock, and commits if it succeeds. If it changed nothing, nothing is written.
    pub(super) fn transact(&mut self, work: impl FnOnce(&Connection) -> Result<(), Failure>) -> Result<(), Trouble> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Every time, since a newer release may upgrade the file while we have it open.
        if is_blank(&transaction)? {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", FORMAT)?;
        }
        work(&transaction).map_err(Trouble::Failed)?;
        Ok(transaction.commit()?)
    }

    /// Lets the last connection fold the log into the file, so that the file alone is the store.
    pub(super) fn close(self) {
        if is_blank(&self.0).is_ok() {
            // Failing only leaves the log in place, as a crash would.
            let _ = self.0.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

/// Creates a missing file for its owner alone, since journals hold prompts. SQLite gives `-wal` and `-shm` the same mode.
#[cfg(unix)]
fn create_private(path: &Path) {
    use std::os::unix::fs::OpenOptionsExt as _;

    // Closing a file drops every lock that the process has on it, so no other store may open it in the meantime.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _creating = crate::types::lock(&CREATING);
    if !path.exists() {
        // If this fails, SQLite fails too, and says why.
        drop(std::fs::File::options().append(true).create(true).mode(0o600).open(path));
    }
}

/// Tells a new database from one of ours, and refuses any other.
fn is_blank(connection: &Connection) -> Result<bool, Trouble> {
    let header: (i64, i64, bool) = connection
        .prepare_cached(
            "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
        )?
        .query_row([], |row| row.try_into())?;
    match header {
        (APPLICATION_ID, FORMAT, _) => Ok(false),
        (0, 0, false) => Ok(true),
        (APPLICATION_ID, format, _) => Err(refuse(format!(
            "the file has format {format} and this release knows only format {FORMAT}; upgrade resilience-runtime"
        ))),
        _ => Err(refuse("the file is another application's database; give the store a file of its own")),
    }
}
