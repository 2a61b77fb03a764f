//! An agent that is killed just after it places an order, runs the turn again, and has still ordered once.
//!
//! ```sh
//! cargo run --example ordering_agent
//! ```
//!
//! This file is the agent, which runs as a worker process. `ordering_agent/supervisor.rs` starts it, simulates its
//! model, and kills it.

#[path = "ordering_agent/supervisor.rs"]
mod supervisor;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use anyhow::bail;
use resilience_runtime::{Client, Error, IdempotencyKey, Model, llm_call, tool};

/// Stands for a shop's API. It keeps one file for each order.
#[derive(Clone)]
struct Shop {
    orders: PathBuf,
}

/// Orders groceries for delivery.
#[tool(side_effect, timeout = "5s")]
async fn place_order(
    #[context] shop: &Shop,
    key: IdempotencyKey,
    /// One entry for each product, with its amount.
    items: Vec<String>,
) -> io::Result<String> {
    let items = items.join(", ");
    // After a crash in the middle of this tool it runs again with the same key, so the shop files orders by key.
    tokio::fs::create_dir_all(&shop.orders).await?;
    tokio::fs::write(shop.orders.join(key.as_str()), &items).await?;
    println!("  tool: ordered {items}");
    Ok(format!("ordered {items}"))
}

// Journals are stored under `name`, so the function itself can be moved or renamed.
#[llm_call(name = "restock", tools = [place_order], context = shop.clone(), idempotency_key = request_id)]
async fn restock(shop: &Shop, request_id: &str, wish: &str) -> Result<String, Error> {
    format!("Order what I need: {wish}")
}

async fn work(folder: &Path, model_url: &str, request_id: &str) -> Result<(), Error> {
    let client = Client::builder()
        .model("simulated", Model::new("compatible", "simulated").base_url(model_url))
        .default_model("simulated")
        .store(format!("sqlite://{}", folder.join("journal.db").display()))
        // How long the next worker waits for a dead one's journal. The default is ten seconds.
        .store_lease(Duration::from_secs(2))
        .build()?;
    let shop = Shop { orders: folder.join("orders") };
    let answer = client.scope(restock(&shop, request_id, "eggs and feta")).await?;
    println!("  agent: {answer}");
    Ok(())
}

async fn run() -> anyhow::Result<()> {
    match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [] => supervisor::run().await,
        [flag, folder, url, id] if flag == "--worker" => {
            Ok(work(folder.as_ref(), &url.to_string_lossy(), &id.to_string_lossy()).await?)
        }
        _ => bail!("this example takes no arguments"),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
