//! The journal on SQLite: durable writes for each side effect, and whether a call slows as the file grows.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Answer, Client, Error, IdempotencyKey, ToolError, llm_call, tool};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use crate::rig::{Bound, Figures, on_one_thread, timed};

/// The claim and the answer.
const WRITES_OF_ANY_CALL: usize = 2;
const TIMED_CALLS: u32 = 200;

/// Orders an item.
#[tool(side_effect)]
async fn order(key: IdempotencyKey, item: String) -> Result<String, ToolError> {
    Ok(format!("ordered {item} as {key}"))
}

#[llm_call(name = "restock", model = "a", client = client, tools = [order], idempotency_key = key)]
async fn restock(client: &Client, key: &str) -> Result<Answer<String>, Error> {
    "Restock the kitchen."
}

pub fn run(figures: &mut Figures) -> Result<()> {
    on_one_thread(async {
        writes(figures).await?;
        growth(figures).await
    })
}

async fn writes(figures: &mut Figures) -> Result<()> {
    for (case, turns, each) in [("1 effect", 1, 1), ("5 effects in one turn", 1, 5), ("5 effects in 5 turns", 5, 1)] {
        let store = Store::create().await?;
        let before = store.commits()?;
        store.call("counted", turns, each).await?;
        let commits = store.commits()?.saturating_sub(before);
        ensure!(commits > WRITES_OF_ANY_CALL, "the log shows only {commits} commits, so it has been reset");
        let per_effect = (commits - WRITES_OF_ANY_CALL) as f64 / (turns * each) as f64;
        let detail = format!("{commits} commits, less the claim and the answer");
        figures.check(&format!("{case}: durable writes for each"), per_effect, Bound::AtMost(3.0), &detail);
    }
    Ok(())
}

async fn growth(figures: &mut Figures) -> Result<()> {
    let stores = [Store::create().await?, Store::create().await?];
    stores[0].fill(1000)?;
    stores[1].fill(1_000_000)?;
    // Means, since the occasional checkpoint is part of the cost.
    let mut means = [Duration::ZERO; 2];
    for number in 0..TIMED_CALLS {
        for (mean, store) in means.iter_mut().zip(&stores) {
            *mean += timed(store.call(&format!("timed {number}"), 1, 1)).await? / TIMED_CALLS;
        }
    }
    let [small, large] = means;
    let detail = format!("{large:.2?} against {small:.2?}");
    figures.check(
        "a call at 1,000,000 entries over one at 1,000",
        large.div_duration_f64(small),
        Bound::AtMost(2.0),
        &detail,
    );
    Ok(())
}

struct Store {
    client: Client,
    model: FakeModel,
    file: PathBuf,
    _folder: TempDir,
}

impl Store {
    /// A new file that holds one finished journal of one entry.
    async fn create() -> Result<Self> {
        // The system's temporary folder may be in memory, where a sync costs nothing.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let (file, model) = (folder.path().join("ledger.db"), FakeModel::new([]));
        let builder = Client::builder().model("a", &model).store(format!("sqlite://{}", file.display()));
        // So long that no renewal is among the writes.
        let client = builder.store_lease(Duration::from_secs(600)).build()?;
        let store = Self { client, model, file, _folder: folder };
        store.call("first", 0, 0).await?;
        Ok(store)
    }

    /// A call in which the model orders `each` items in each of `turns` turns, and then answers.
    async fn call(&self, key: &str, turns: usize, each: usize) -> Result<()> {
        let turn = |turn| {
            let items = (0..each).map(|item| json!({"item": format!("item {turn}.{item}")}));
            items.fold(Reply::text(""), |reply, item| reply.and_tool_call("order", item))
        };
        self.model.script((0..turns).map(turn).chain([Reply::text("Done.")]));
        let effects = restock(&self.client, key).await?.report.effects.len();
        ensure!(effects == turns * each, "{effects} effects ran, not {}", turns * each);
        Ok(())
    }

    /// The transactions in the write-ahead log, each of which was synced.
    fn commits(&self) -> Result<usize> {
        const FRAME_HEADER: usize = 24;
        let log = fs::read(self.file.with_extension("db-wal"))?;
        let (header, frames) = log.split_first_chunk::<32>().context("the write-ahead log is empty")?;
        let page_size = u32::from_be_bytes(header[8..12].try_into()?) as usize;
        // Only a commit's frame states the size of the database, and only a current one has the header's salt.
        let is_commit = |frame: &&[u8]| frame[4..8] != [0; 4] && frame[8..16] == header[16..24];
        Ok(frames.chunks_exact(FRAME_HEADER + page_size).filter(is_commit).count())
    }

    /// Copies the first journal under random ids until there are `count`, by the layout in `docs/stores.md`.
    fn fill(&self, count: u32) -> Result<()> {
        let database = Connection::open(&self.file)?;
        database.execute_batch("PRAGMA cache_size = -200000; BEGIN")?;
        database.execute(
            "WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
             INSERT INTO journals (number, id, function, key, fingerprint, status, length, token, expires_at)
             SELECT n, lower(hex(randomblob(16))), function, 'copy ' || n, fingerprint, status, length, token,
                    expires_at - ?1 + n
             FROM copies, (SELECT * FROM journals WHERE number = 1)",
            [count],
        )?;
        database.execute_batch(
            "INSERT INTO entries (journal, position, entry)
             SELECT number, position, entry FROM journals, (SELECT * FROM entries WHERE journal = 1) WHERE number > 1;
             COMMIT; PRAGMA wal_checkpoint(TRUNCATE)",
        )?;
        let entries: u32 = database.query_row("SELECT count(*) FROM entries", [], |row| row.get(0))?;
        ensure!(entries == count, "the store holds {entries} entries, not {count}");
        Ok(())
    }
}
