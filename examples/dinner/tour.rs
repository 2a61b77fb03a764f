//! The same call five times, while two simulated providers go from healthy to dead.

use std::time::Duration;

use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Breaker, Client, Error, Policy};
use serde_json::json;

use crate::{show, suggest_dinner};

pub async fn run(fridge: &str) -> Result<(), Error> {
    println!("No model is configured, so these providers are simulated. Set RESILIENCE_MODEL to ask a real one.");

    let (primary, backup) = (FakeModel::new([]), FakeModel::new([]));
    let client = Client::builder()
        .model("primary", &primary)
        .model("backup", &backup)
        .default_model("primary")
        // Less patient than the defaults, to keep the tour short.
        .defaults(Policy::new().fallback(["backup"]).timeout_first_token(Duration::from_secs(1)))
        .breaker(Breaker::new().consecutive(2))
        .build()?;
    let call = async |scene: &str| {
        println!("\n== {scene}");
        client.scope(suggest_dinner(fridge)).await.map(|answer| show(&answer))
    };

    primary.script([recipe("Frittata", 20)]);
    call("1. A healthy call").await?;

    primary.script([recipe("Slow bake", 900), recipe("Quick bake", 45)]);
    call("2. The schema forbids 900 minutes, so the model is asked again").await?;

    primary.script([Reply::hang()]);
    backup.script([recipe("Omelette", 10)]);
    call("3. The primary hangs, so the call falls back").await?;

    call("4. Those hangs opened the primary's breaker, so no time is spent on it").await?;

    backup.script([Reply::status(503)]);
    call("5. The backup is down too, so `degrade` gives the answer").await
}

fn recipe(title: &str, minutes: u32) -> Reply {
    let steps = ["Chop everything.", "Cook until golden."];
    Reply::json(&json!({ "title": title, "minutes": minutes, "steps": steps })).after(Duration::from_millis(100))
}
