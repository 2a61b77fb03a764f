//! A game day: each fault in turn in front of a function's first model, and what its callers would have got.
//!
//! `cargo run --example game_day`, with `-- --json` for JSON. The models are simulated; the clock is real.

use std::time::Duration;

use resilience_runtime::rehearse::{Fault, GameDay};
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{AlertKind, Client, Error, llm_call};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Recipe {
    title: String,
    minutes: u32,
}

// The timeouts are short to keep the example quick. Real models need seconds.
#[llm_call(
    model = "primary",
    fallback = ["backup"],
    timeout_first_token = "400ms",
    timeout_idle = "300ms",
    retries = 1,
    backoff = "50ms",
    deadline = "5s",
    degrade = Recipe { title: "Toast".into(), minutes: 3 }
)]
async fn suggest_dinner(fridge: &str) -> Result<Recipe, Error> {
    format!("Suggest a dinner made from: {fridge}")
}

fn simulated(title: &str, milliseconds: u64) -> FakeModel {
    let recipe = Recipe { title: title.into(), minutes: 20 };
    FakeModel::new([Reply::json(&recipe).after(Duration::from_millis(milliseconds))])
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    eprintln!("Both models are simulated. Every figure is measured in this run, which takes about 12 seconds.\n");
    let client = Client::builder()
        .model("primary", &simulated("Shakshuka", 40))
        .model("backup", &simulated("Omelette", 90))
        .build()?;

    let day = GameDay::new(|| client.scope(suggest_dinner("eggs, tomatoes"))).run().await?;

    if std::env::args().any(|argument| argument == "--json") {
        println!("{}", serde_json::to_string_pretty(&day)?);
    } else {
        print!("{day}");
    }

    // The thresholds that a test of your own would hold.
    for under in &day.faults {
        assert!(under.availability == 1.0 && under.p99 < Duration::from_secs(5), "under {}", under.fault);
    }
    assert!(day[Fault::Hang].timeout_fired && day[Fault::Hang].breaker_closed);
    assert!(day[Fault::QuotaSpent].alerted(AlertKind::QuotaSpent));
    Ok(())
}
