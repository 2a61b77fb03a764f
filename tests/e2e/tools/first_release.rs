//! What the first release makes of a journal that this one wrote, by its own script, queries and declaration of entries.

use std::process::Command;
use std::sync::Arc;

use resilience_runtime::testing::Reply;
use resilience_runtime::{Attachment, Client, DynamicTool, ErrorKind, ToolOutput};
use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::approvals::{refunds, support};
use super::named;
use super::redis_server::Server;
use crate::rig::{Rig, secs};

/// That release's script. It must never be rewritten.
const SCRIPT: &str = include_str!("journal-format-1.lua");
/// How that release finds the journals to sweep.
const SWEEP: &str = "SELECT number FROM journals WHERE expires_at <= ?1 ORDER BY expires_at LIMIT 2";
const STATUSES: [&str; 3] = ["open", "in_doubt", "finished"];
const SIX_DAYS_MS: i64 = 6 * 24 * 60 * 60 * 1000;

#[derive(Debug, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
enum Entry {
    Turn {},
    Started {},
    Returned { result: Returned },
    Cleared {},
    Answer {},
}

#[derive(Debug, Deserialize)]
struct Returned {
    content: String,
    is_error: bool,
}

/// `None` where that release refuses the entry, and with it the journal.
fn read(entry: &str) -> Option<Entry> {
    let entry: Value = serde_json::from_str(entry).unwrap();
    Entry::deserialize(&entry).ok().filter(|_| entry["format"] == 1)
}

fn on(url: &str) -> Rig {
    Rig::with(|builder, _| builder.store(url).store_retention(secs(60)))
}

async fn pause(rig: &Rig) {
    rig.a.script_fn(refunds(&[("o1", 250)]));
    assert_eq!(support(&rig.client, &Arc::default(), "k").await.unwrap_err().kind(), ErrorKind::AwaitingApproval);
}

async fn still_waits(client: &Client) {
    assert_eq!(client.approvals().await.unwrap().len(), 1);
}

fn entries(file: &Connection) -> Vec<String> {
    let mut query = file.prepare("SELECT entry FROM entries ORDER BY position").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn it_neither_reads_nor_sweeps_a_waiting_journal_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.db");
    let rig = on(&format!("sqlite://{}", path.display()));
    pause(&rig).await;
    let file = Connection::open(path).unwrap();
    assert_eq!(file.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(1));
    let status: String = file.query_row("SELECT status FROM journals", [], |row| row.get(0)).unwrap();
    assert!(!STATUSES.contains(&status.as_str()), "it fails on reading the status, before any write");
    let now: i64 = file.query_row("SELECT unixepoch() * 1000", [], |row| row.get(0)).unwrap();
    assert!(!file.prepare(SWEEP).unwrap().exists([now + SIX_DAYS_MS]).unwrap());
    assert!(matches!(entries(&file).iter().map(|entry| read(entry)).collect::<Vec<_>>()[..], [Some(_), None]));
    still_waits(&rig.client).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn its_script_refuses_a_waiting_journal_on_redis_and_writes_nothing() {
    let server = Server::with("--appendonly yes");
    let rig = on(&server.url);
    pause(&rig).await;
    let ask = |words: &[&str]| {
        let reply = Command::new("redis-cli").args(["-u", &server.url]).args(words).output().unwrap().stdout;
        String::from_utf8(reply).unwrap().trim().to_owned()
    };
    let journal = ask(&["KEYS", "*:journal:*"]);
    let (group, id) = journal.split_once("journal:").unwrap();
    let (before, fingerprint) = (ask(&["HGETALL", &journal]), ask(&["HGET", &journal, "fingerprint"]));
    let claim = |journal: &str| {
        let arguments = ["claim", id, "old", "10000", "60000", "0", "1", &fingerprint, "support", "k"];
        ask(&[&["EVAL", SCRIPT, "2", journal, &format!("{group}doubts")][..], &arguments].concat())
    };
    assert!(claim(&journal).starts_with("ERR"), "{}", claim(&journal));
    assert_eq!(claim(&format!("{journal}-another")), "granted");
    assert_eq!(ask(&["HGETALL", &journal]), before);
    assert!(ask(&["PTTL", &journal]).parse::<i64>().unwrap() > SIX_DAYS_MS);
    assert_eq!([ask(&["GET", "resilience:format"]), ask(&["HGET", &journal, "format"])], ["1", "1"]);
    still_waits(&rig.client).await;
}

#[tokio::test]
async fn it_counts_an_effect_that_gave_an_image_and_an_error_as_done() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ledger.db");
    let rig = on(&format!("sqlite://{}", path.display()));
    rig.a.script([Reply::tool_call("print", json!({})), Reply::text("done")]);
    let print = DynamicTool::side_effect("print", "Prints.", json!({}), |_| async {
        Ok(ToolOutput::error("smudged").with_image(Attachment::new(b"\x89PNG")?))
    });
    rig.client.call::<String>("hi").policy(named()).idempotency_key("k").toolset(print).send().await.unwrap();
    let read: Vec<_> = entries(&Connection::open(path).unwrap()).iter().map(|entry| read(entry).unwrap()).collect();
    assert!(matches!(&read[2], Entry::Returned { result } if result.content == "smudged" && !result.is_error));
}
