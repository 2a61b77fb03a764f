//! An eval: the same cases against each model of a chain by itself, to see how good the fallback is.
//!
//! `cargo run --example eval`, with `-- --json` for JSON. The models are simulated, unless `RESILIENCE_MODEL` names a
//! real one, such as `gemini/gemini-3.5-flash-lite`, to take the place of the primary.

use std::time::Duration;

use resilience_runtime::rehearse::Eval;
use resilience_runtime::testing::{FakeModel, Reply};
use resilience_runtime::{Client, Error, Model, Price, llm_call};
use serde_json::json;

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Team {
    Billing,
    Shipping,
    Account,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Routing {
    team: Team,
}

#[llm_call(
    fallback = ["backup"],
    system = "Route the customer's ticket to one team: billing, shipping or account.",
    temperature = 0.0,
    max_tokens = 200,
    timeout_first_token = "60s",
    deadline = "3m"
)]
async fn route(ticket: &str) -> Result<Routing, Error> {
    ticket
}

const CASES: [(&str, Team); 10] = [
    ("I was charged twice this month.", Team::Billing),
    ("Please send me the invoice for March.", Team::Billing),
    ("When will my refund arrive?", Team::Billing),
    ("You charged me for a parcel that I cancelled.", Team::Billing),
    ("My parcel has not arrived.", Team::Shipping),
    ("The tracking page shows nothing.", Team::Shipping),
    ("The courier left it at the wrong house.", Team::Shipping),
    ("I forgot my password.", Team::Account),
    ("How do I change my email address?", Team::Account),
    ("The login page rejects my code.", Team::Account),
];

/// A simulated model that goes by the first of its words that the ticket holds. With none, it rambles until it is
/// asked again, and then guesses.
fn simulated(words: &'static [(&str, Team)], milliseconds: u64) -> Model {
    let fake = FakeModel::from_fn(move |request| {
        let messages = &request.json()["messages"];
        let ticket = messages[1]["content"].as_str().unwrap_or_default();
        let reply = match words.iter().find(|(word, _)| ticket.contains(word)) {
            Some((_, team)) => Reply::json(&json!({ "team": team })),
            None if messages[2].is_null() => Reply::text("That is a hard one."),
            None => Reply::json(&json!({ "team": Team::Account })),
        };
        reply.after(Duration::from_millis(milliseconds))
    });
    Model::from(&fake)
}

const MANY_WORDS: &[(&str, Team)] = &[
    ("charged", Team::Billing),
    ("invoice", Team::Billing),
    ("refund", Team::Billing),
    ("parcel", Team::Shipping),
    ("tracking", Team::Shipping),
    ("courier", Team::Shipping),
    ("password", Team::Account),
    ("email", Team::Account),
    ("login", Team::Account),
];
const FEW_WORDS: &[(&str, Team)] = &[
    ("parcel", Team::Shipping),
    ("arrive", Team::Shipping),
    ("charged", Team::Billing),
    ("invoice", Team::Billing),
    ("password", Team::Account),
];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let builder = Client::builder().model("backup", simulated(FEW_WORDS, 60).price(Price::per_million(0.1, 0.4)));
    let client = match std::env::var("RESILIENCE_MODEL") {
        Ok(model) if !model.trim().is_empty() => {
            eprintln!("{model} is real. The backup and its price are simulated.\n");
            builder.build()?
        }
        _ => {
            eprintln!("Both models and their prices are simulated. Every figure is measured in this run.\n");
            let primary = simulated(MANY_WORDS, 150).price(Price::per_million(3.0, 15.0));
            builder.model("primary", primary).default_model("primary").build()?
        }
    };
    client.check().await?;

    let eval = Eval::new(CASES, |(ticket, _)| client.scope(route(ticket)), |(_, team), routed| routed.team == team);
    let report = eval.run().await?;

    if std::env::args().any(|argument| argument == "--json") {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }

    // In a test, `report.require(0.9)?` fails the build.
    if let Err(shortfall) = report.require(0.9) {
        eprintln!("\nCI would fail here with {shortfall}");
    }
    Ok(())
}
