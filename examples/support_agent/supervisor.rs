//! Kills the agent while it waits, lets a manager approve, starts three agents at once, and counts the refunds.

use std::time::Duration;
use std::{env, fs};

use anyhow::{Context as _, ensure};
use resilience_runtime::testing::{FakeModel, Reply, Request};
use serde_json::json;
use tokio::process::{Child, Command};

pub async fn run() -> anyhow::Result<()> {
    println!("The model and the bank are simulated. The processes, the kill and the SQLite journal are real.");
    let folder = tempfile::tempdir()?;
    let server = FakeModel::from_fn(refund_or_confirm).listen().await?;
    let start = |role: &str| {
        Command::new(env::current_exe()?).arg(role).arg(folder.path()).arg(server.base_url()).kill_on_drop(true).spawn()
    };
    let refunds = || fs::read_to_string(folder.path().join("statement")).unwrap_or_default().lines().count();

    println!("\nA customer asks for a refund of 250.");
    let mut agent = start("--agent")?;
    while !folder.path().join("paused").exists() {
        ensure!(agent.try_wait()?.is_none(), "the agent ended without waiting for a manager");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    agent.kill().await?;
    println!("  the agent is killed ({})", agent.wait().await?);

    println!("\nA manager looks at what is waiting, in another process.");
    succeeds(start("--manager")?).await?;
    ensure!(refunds() == 0, "the refund was paid before the ticket was taken up again");

    println!("\nThree agents take up the ticket at once.");
    for agent in [start("--agent")?, start("--agent")?, start("--agent")?] {
        succeeds(agent).await?;
    }
    println!("\nRefunds paid: {}", refunds());
    ensure!(refunds() == 1, "there should be exactly one refund");
    Ok(())
}

async fn succeeds(mut process: Child) -> anyhow::Result<()> {
    let status = tokio::time::timeout(Duration::from_secs(60), process.wait()).await.context("a process hangs")??;
    ensure!(status.success(), "a process failed ({status})");
    Ok(())
}

/// The model asks for the refund whenever it has not been shown one.
fn refund_or_confirm(request: &Request) -> Reply {
    let body = request.json();
    let mut messages = body["messages"].as_array().into_iter().flatten();
    match messages.find(|message| message["role"] == "tool").and_then(|result| result["content"].as_str()) {
        Some(result) => Reply::text(format!("I am sorry about that, and have {result}.")),
        None => Reply::tool_call("refund", json!({"order": "A-1042", "amount": 250})),
    }
}
