use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use futures_util::FutureExt;
use futures_util::future::join_all;
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
use tokio::time::sleep;

use super::*;
use crate::store::Doubt;
use crate::store::Status::{Finished, Open};

const FORMAT_1: &[u8] = include_bytes!("format-1.db");

struct Place {
    path: PathBuf,
    url: String,
    _folder: tempfile::TempDir,
}

impl Place {
    /// In a folder that does not exist yet.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new folder/ledger.db");
        Self { url: format!("sqlite://{}", path.display()), path, _folder: folder }
    }

    fn holding(bytes: &[u8]) -> Self {
        let place = Self::new();
        fs::create_dir(place.path.parent().unwrap()).unwrap();
        fs::write(&place.path, bytes).unwrap();
        place
    }

    fn store(&self) -> Arc<dyn Journals> {
        journals(&self.url, LONG, LONG)
    }

    fn sql(&self, statements: &str) -> Connection {
        let connection = Connection::open(&self.path).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }

    /// The message with which a claim fails, having changed no byte of the file.
    async fn refusal(&self, store: &dyn Journals) -> String {
        let before = fs::read(&self.path).unwrap();
        let message = failure(store.claim(by(ID, "a")).await);
        assert!(fs::read(&self.path).unwrap() == before);
        assert!(message.contains("ledger.db"), "{message}");
        message
    }
}

impl AsRef<str> for Place {
    fn as_ref(&self) -> &str {
        &self.url
    }
}

suite!(Place::new(), #[tokio::test]);

#[tokio::test]
async fn a_file_of_format_1_is_read() {
    let place = Place::holding(FORMAT_1);
    let store = place.store();
    assert_eq!(store.claim(by(&id(1), "b")).await, Ok(Claim::Finished(texts(&["one", "two"]))));
    let label = Label { tenant: Some("acme".into()), ..LABEL.clone() };
    assert_eq!(store.in_doubt().await, Ok(vec![Doubt { id: id(2), label, entries: texts(&["started"]) }]));
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_file_is_for_its_owner_alone_and_an_existing_one_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;

    let existing = Place::holding(FORMAT_1);
    fs::set_permissions(&existing.path, fs::Permissions::from_mode(0o660)).unwrap();
    for (place, mode) in [(Place::new(), 0o600), (existing, 0o660)] {
        let store = place.store();
        assert_eq!(store.claim(by(ID, "a")).await, granted(&[]));
        for suffix in ["", "-wal", "-shm"] {
            let file = fs::metadata(format!("{}{suffix}", place.path.display())).unwrap();
            assert_eq!(file.permissions().mode() & 0o777, mode, "ledger.db{suffix}");
        }
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    for mode in ["DELETE", "WAL"] {
        let place = Place::holding(FORMAT_1);
        let newer = place.sql(&format!("PRAGMA journal_mode = {mode}; PRAGMA user_version = 2"));
        // As if the newer release had been killed, leaving its log.
        newer.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        drop(newer);
        assert!(place.refusal(&*place.store()).await.contains("format 2"));
    }
}

#[tokio::test]
async fn an_upgrade_is_noticed_by_a_store_already_open() {
    let place = Place::new();
    let store = place.store();
    store.ping().await.unwrap();
    place.sql("PRAGMA user_version = 2");
    assert!(place.refusal(&*store).await.contains("format 2"));
}

#[tokio::test]
async fn another_applications_database_is_refused_untouched() {
    let place = Place::holding(b"");
    place.sql("CREATE TABLE customers (name)");
    assert!(place.refusal(&*place.store()).await.contains("another application"));
}

#[tokio::test]
async fn a_damaged_file_is_refused_until_it_is_restored() {
    let mut scrambled = FORMAT_1.to_vec();
    scrambled[4096..].fill(0xff);
    // A write version that SQLite does not know makes the file read-only, even to root.
    let mut read_only = FORMAT_1.to_vec();
    read_only[18] = 3;
    for (bytes, fix) in [
        (&b"some notes"[..], "backup"),
        (&FORMAT_1[..5000], "backup"),
        (&scrambled, "backup"),
        (&read_only, "writable"),
    ] {
        let place = Place::holding(bytes);
        let store = place.store();
        let message = place.refusal(&*store).await;
        assert!(message.contains(fix), "{message}");
        fs::write(&place.path, FORMAT_1).unwrap();
        assert_eq!(store.claim(by(&id(2), "b")).await, granted(&["started"]));
    }
}

#[tokio::test]
async fn a_journal_with_a_hole_is_not_replayed() {
    let place = Place::holding(FORMAT_1);
    place.sql("DELETE FROM entries WHERE entry = 'started'");
    assert!(failure(place.store().claim(by(&id(2), "b")).await).contains("lost entries"));
}

#[tokio::test]
async fn a_held_lock_fails_everyone_waiting_and_its_end_lets_them_in() {
    let place = Place::holding(FORMAT_1);
    let store = place.store();
    let holder = place.sql("BEGIN IMMEDIATE");
    for claim in join_all((0..1000).map(|_| store.claim(by(ID, "a")))).await {
        assert!(failure(claim).contains("locked"));
    }
    // On one thread, so the lock ends only if the claim leaves the runtime free.
    let (claim, ()) = tokio::join!(store.claim(by(ID, "b")), sleep(A_WHILE).map(|()| drop(holder)));
    assert_eq!(claim, granted(&[]));
}

#[tokio::test]
async fn busy_and_finished_claims_write_nothing() {
    let place = Place::holding(FORMAT_1);
    let store = place.store();
    store.claim(by(ID, "a")).await.unwrap();
    let log = || fs::read(place.path.with_extension("db-wal")).unwrap();
    let before = log();
    assert_eq!(store.claim(by(ID, "b")).await, Ok(Claim::Busy));
    assert!(matches!(store.claim(by(&id(1), "b")).await, Ok(Claim::Finished(_))));
    assert!(log() == before);
}

#[tokio::test]
async fn new_journals_purge_expired_ones_with_their_entries() {
    let place = Place::new();
    let (brief, lasting) = (journals(&place.url, LONG, BRIEF), place.store());
    for id in (0..6).map(id) {
        brief.claim(by(&id, "a")).await.unwrap();
        brief.append(&id, "a", 0, &texts(&["one"]), Finished).await.unwrap();
    }
    sleep(A_WHILE).await;
    for id in (6..9).map(id) {
        lasting.claim(by(&id, "a")).await.unwrap();
    }
    let counts = "SELECT count(*), (SELECT count(*) FROM entries) FROM journals";
    assert_eq!(place.sql("").query_row(counts, [], |row| row.try_into()), Ok((3, 0)));
}

#[tokio::test]
async fn dropped_operations_apply_whole_and_in_order() {
    let place = Place::new();
    let store = place.store();
    store.claim(by(ID, "a")).now_or_never();
    store.append(ID, "a", 0, &texts(&["one", "two"]), Open).now_or_never();
    store.release(ID, "a").now_or_never();
    assert_eq!(store.claim(by(ID, "b")).await, granted(&["one", "two"]));
}

/// Runs itself as the workers, which race to create the file and then take turns at one journal.
#[tokio::test]
async fn processes_share_a_new_file_and_lose_nothing_when_killed() {
    const URL: &str = "RESILIENCE_TEST_WORKER_URL";
    if let Ok(url) = std::env::var(URL) {
        let store = journals(&url, LONG, LONG);
        let token = std::process::id().to_string();
        for _ in 0..10 {
            let at = loop {
                if let Claim::Granted(entries) = store.claim(by(ID, &token)).await.unwrap() {
                    break entries.len();
                }
                sleep(Duration::from_millis(1)).await;
            };
            assert_eq!(store.append(ID, &token, at, &[at.to_string()], Open).await, Ok(true));
            store.release(ID, &token).await.unwrap();
        }
        println!("written");
        return sleep(Duration::from_secs(30)).await;
    }
    let place = Place::new();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "processes_share_a_new_file"]).env(URL, &place.url).stdout(Stdio::piped());
    for mut worker in [(); 4].map(|()| command.spawn().unwrap()) {
        let written = BufReader::new(worker.stdout.as_mut().unwrap()).lines().any(|l| l.unwrap().ends_with("written"));
        worker.kill().unwrap();
        worker.wait().unwrap();
        assert!(written);
    }
    let all = (0..40).map(|at| at.to_string()).collect();
    assert_eq!(place.store().claim(by(ID, "b")).await, Ok(Claim::Granted(all)));
}
