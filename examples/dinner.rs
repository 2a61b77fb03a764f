//! A typed answer that survives a failing provider.
//!
//! ```sh
//! cargo run --example dinner -- "eggs, spinach, feta"
//! ```
//!
//! With no model configured, this is a tour of five calls to simulated providers. To ask a real model, set
//! `RESILIENCE_MODEL` to its `provider/name` along with that provider's key, or name a file in `RESILIENCE_CONFIG`.

#[path = "dinner/tour.rs"]
mod tour;

use std::env;
use std::process::ExitCode;

use anyhow::ensure;
use resilience_runtime::{Answer, Error, Source, llm_call};

// The bounds are checked on every answer.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Recipe {
    #[schemars(length(min = 1))]
    title: String,
    /// Total time, cooking included.
    #[schemars(range(min = 1, max = 240))]
    minutes: u32,
    #[schemars(length(min = 1, max = 4))]
    steps: Vec<String>,
}

// The models come from the client, so one function serves the tour and a real model. The timeouts suit a CPU.
#[llm_call(timeout_idle = "30s", deadline = "3m", retries = 1, max_tokens = 1000, degrade = stir_fry(fridge))]
async fn suggest_dinner(fridge: &str) -> Result<Answer<Recipe>, Error> {
    format!("Suggest a dinner made from: {fridge}. Give its title, its minutes and up to four short steps, as JSON.")
}

/// What is for dinner when no model answers.
fn stir_fry(fridge: &str) -> Recipe {
    Recipe { title: "Stir-fry".into(), minutes: 15, steps: vec![format!("Chop and fry: {fridge}.")] }
}

fn show(answer: &Answer<Recipe>) {
    let Recipe { title, minutes, steps } = &answer.value;
    println!("{title} ({minutes} minutes)");
    for step in steps {
        println!("  - {step}");
    }
    println!("{}", answer.report);
}

async fn run() -> anyhow::Result<()> {
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let fridge = if words.is_empty() { "eggs, spinach, feta".to_owned() } else { words.join(" ") };
    ensure!(!fridge.trim().is_empty(), "say what is in the fridge, such as \"eggs, spinach, feta\"");

    let is_set = |name| env::var(name).is_ok_and(|value| !value.trim().is_empty());
    if !is_set("RESILIENCE_MODEL") && !is_set("RESILIENCE_CONFIG") {
        return Ok(tour::run(&fridge).await?);
    }
    let answer = suggest_dinner(&fridge).await?;
    show(&answer);
    ensure!(answer.report.source != Source::Degraded, "no model answered, so that is the stand-in recipe");
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
