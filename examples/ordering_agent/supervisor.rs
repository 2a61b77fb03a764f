//! Kills a worker after its order and starts another: first with no journal to go by, then with one.

use std::time::Duration;
use std::{env, fs};

use anyhow::ensure;
use resilience_runtime::testing::{FakeModel, Reply, Request};
use serde_json::json;
use tokio::process::Command;

pub async fn run() -> anyhow::Result<()> {
    println!("The model and the shop are simulated. The processes, the kill and the SQLite journal are real.");

    println!("\n== The problem: a retry under a new key starts afresh, and the model rewords the order");
    crash_and_retry("request-1", "request-2").await?;

    println!("\n== The cure: a retry under the same key goes on from the journal, with the same model");
    let orders = crash_and_retry("request-1", "request-1").await?;
    ensure!(orders == 1, "there should be exactly one order");
    Ok(())
}

/// Returns the number of orders that the shop ends up with.
async fn crash_and_retry(first_key: &str, retry_key: &str) -> anyhow::Result<usize> {
    let folder = tempfile::tempdir()?;
    let model = FakeModel::new([order(["12 eggs", "200 g of feta"]), Reply::hang()]);
    let server = model.listen().await?;
    let start_worker = |key: &str| {
        println!("A worker starts, with the key {key}.");
        let mut command = Command::new(env::current_exe()?);
        command.arg("--worker").arg(folder.path()).arg(server.base_url()).arg(key).kill_on_drop(true).spawn()
    };

    // The second request carries the tool's result, so by then the order has been placed.
    let mut worker = start_worker(first_key)?;
    while model.hits() < 2 {
        ensure!(worker.try_wait()?.is_none(), "the worker ended before it could be killed");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    worker.kill().await?;
    println!("  killed before it could answer ({})", worker.wait().await?);

    model.script_fn(reword_or_confirm);
    let status = start_worker(retry_key)?.wait().await?;
    ensure!(status.success(), "the second worker failed ({status})");

    let files = fs::read_dir(folder.path().join("orders"))?;
    let orders = files.map(|file| fs::read_to_string(file?.path())).collect::<Result<Vec<_>, _>>()?;
    println!("Orders at the shop: {} {orders:?}", orders.len());
    Ok(orders.len())
}

/// Unless it is shown the first order, the model orders again in other words, which no hash of them would catch.
fn reword_or_confirm(request: &Request) -> Reply {
    let body = request.json();
    let mut messages = body["messages"].as_array().into_iter().flatten();
    match messages.find(|message| message["role"] == "tool").and_then(|result| result["content"].as_str()) {
        Some(result) => Reply::text(format!("I have {result}.")),
        None => order(["a dozen eggs", "one block of feta"]),
    }
}

fn order(items: [&str; 2]) -> Reply {
    Reply::tool_call("place_order", json!({ "items": items }))
}
