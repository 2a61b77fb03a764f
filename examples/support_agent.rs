//! A support agent that waits for a manager before a large refund, is killed meanwhile, and still pays it once.
//!
//! ```sh
//! cargo run --example support_agent
//! ```
//!
//! This file is the agent and the manager, which run as separate processes. `support_agent/supervisor.rs` starts them,
//! simulates the model, and kills the agent.

#[path = "support_agent/supervisor.rs"]
mod supervisor;

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::bail;
use resilience_runtime::{Client, Decision, Error, ErrorKind, Model, llm_call, tool};

/// Stands for a payment API that knows no idempotency keys: each call pays.
#[derive(Clone)]
struct Bank {
    statement: PathBuf,
}

/// Refunds an order.
#[tool(side_effect, needs_approval = amount > 100)]
async fn refund(#[context] bank: &Bank, order: String, amount: u32) -> io::Result<String> {
    let mut statement = fs::File::options().append(true).create(true).open(&bank.statement)?;
    writeln!(statement, "{amount} for {order}")?;
    println!("  bank: paid {amount} for {order}");
    Ok(format!("refunded {amount}"))
}

#[llm_call(name = "support", tools = [refund], context = bank.clone(), idempotency_key = ticket)]
async fn support(bank: &Bank, ticket: &str, complaint: &str) -> Result<String, Error> {
    format!("Help this customer: {complaint}")
}

async fn agent(client: &Client, folder: &Path) -> anyhow::Result<()> {
    let bank = Bank { statement: folder.join("statement") };
    match client.scope(support(&bank, "ticket-7", "Order A-1042 came broken, and I want my 250 back.")).await {
        Ok(answer) => println!("  agent: {answer}"),
        Err(error) if error.kind() == ErrorKind::AwaitingApproval => {
            println!("  agent: A manager will look at this shortly.");
            // A real server would go on with other tickets. Nothing of this one is left in the process.
            fs::write(folder.join("paused"), "")?;
            std::future::pending::<()>().await;
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

async fn manager(client: &Client) -> anyhow::Result<()> {
    for pending in client.approvals().await? {
        println!("  manager: approves {} {} for {}", pending.tool, pending.arguments, pending.key);
        client.decide(&pending.id, Decision::approve("maria")).await?;
    }
    Ok(())
}

async fn run() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let (role, folder, model_url) = match arguments.as_slice() {
        [] => return supervisor::run().await,
        [role, folder, url] if role == "--agent" || role == "--manager" => (role, Path::new(folder), url),
        _ => bail!("this example takes no arguments"),
    };
    let client = Client::builder()
        .model("simulated", Model::new("compatible", "simulated").base_url(model_url.to_string_lossy()))
        .default_model("simulated")
        .store(format!("sqlite://{}", folder.join("journal.db").display()))
        .build()?;
    if role == "--agent" { agent(&client, folder).await } else { manager(&client).await }
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
