//! Typed extraction over a JSON Lines file, under a rate limit, that resumes without paying twice.
//!
//! ```sh
//! cargo run --example batch_extract                               # a built-in sample
//! cargo run --example batch_extract -- mail.jsonl > tickets.jsonl # lines of {"text": "..."}
//! ```
//!
//! The provider is simulated unless `RESILIENCE_MODEL` names a real one. Press Ctrl-C and run it again: finished
//! lines come from `batch_extract.db` in the working directory. After a kill, the lines that were in progress wait ten
//! seconds for their leases and are asked again. Delete `batch_extract.db*` to start afresh.

#[path = "batch_extract/input.rs"]
mod input;
#[path = "batch_extract/progress.rs"]
mod progress;
#[path = "batch_extract/simulated.rs"]
mod simulated;

use std::env;
use std::io::{self, Write};
use std::process::{self, ExitCode};

use anyhow::{Context, bail, ensure};
use futures_util::{StreamExt, stream};
use resilience_runtime::{Answer, Client, Error, ErrorKind, Model, llm_call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::signal::ctrl_c;

use progress::Progress;

const JOURNAL: &str = "batch_extract.db";
const REQUESTS_PER_MINUTE: u32 = 300;
const LINES_AT_ONCE: usize = 4;

#[derive(Deserialize, Serialize, JsonSchema)]
struct Ticket {
    topic: Topic,
    urgent: bool,
    /// Only if the message gives one.
    order_number: Option<u32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Topic {
    Billing,
    Delivery,
    Product,
    Other,
}

// The key is the text and not the line's number, so in an edited file each answer stays with its own text.
// `when_busy = wait` rides out the rate limit or an outage, up to the deadline, rather than losing the line.
#[llm_call(
    client = client,
    name = "extract_ticket",
    system = "Read the customer's message. Give its topic, whether it is urgent, and its order number, as JSON.",
    idempotency_key = text,
    when_busy = wait,
    deadline = "10m",
)]
async fn extract(client: &Client, text: &str) -> Result<Answer<Ticket>, Error> {
    text
}

async fn client_from_env() -> anyhow::Result<Client> {
    let (label, model) = match env::var("RESILIENCE_MODEL").unwrap_or_default().trim() {
        "" => {
            eprintln!("The provider is simulated. Set RESILIENCE_MODEL to use a real one.");
            ("simulated".to_owned(), Model::from(&simulated::provider()))
        }
        label => {
            let (provider, name) = label.split_once('/').context("write RESILIENCE_MODEL as provider/name")?;
            (label.to_owned(), Model::new(provider, name))
        }
    };
    let client = Client::builder()
        .model("extractor", model.requests_per_minute(REQUESTS_PER_MINUTE))
        .default_model("extractor")
        .store(format!("sqlite://{JOURNAL}"))
        .build()?;
    client.check().await?;
    // Tenants share no journals, so one model's answers, or simulated ones, are never replayed as another's.
    Ok(client.tenant(label))
}

/// Whether the remaining lines would only fail in the same way.
fn stops_the_batch(error: &anyhow::Error) -> bool {
    use ErrorKind::{Auth, Config, ModelNotFound, Quota, Store};
    error
        .downcast_ref::<Error>()
        .is_some_and(|error| matches!(error.kind(), Auth | Config | ModelNotFound | Quota | Store))
}

/// Ends at the first Ctrl-C. A second one ends the process.
async fn interrupted() {
    ctrl_c().await.expect("Ctrl-C can be caught");
    eprintln!("\nFinishing the lines in progress, which are paid for. Press Ctrl-C again to stop now.");
    tokio::spawn(async { ctrl_c().await.map(|()| process::exit(130)) });
}

async fn run() -> anyhow::Result<()> {
    let lines = match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [] => input::parse(include_bytes!("batch_extract/sample.jsonl")),
        [path] => input::read(path.as_ref()).with_context(|| format!("cannot read {}", path.display()))?,
        _ => bail!("give one JSON Lines file, or none for the built-in sample"),
    };
    ensure!(!lines.is_empty(), "the file is empty");
    let client = &client_from_env().await?;
    let mut progress = Progress::start(lines.len());
    let mut results = stream::iter(lines)
        .take_until(tokio::spawn(interrupted()))
        .map(async |line| (line.number, async { anyhow::Ok(extract(client, &line.text?).await?) }.await))
        .buffered(LINES_AT_ONCE);

    while let Some((number, result)) = results.next().await {
        progress.hide();
        match result {
            Ok(answer) => {
                writeln!(io::stdout(), "{}", json!({ "line": number, "ticket": answer.value }))?;
                progress.answered(answer.report.source);
            }
            Err(error) if stops_the_batch(&error) => return Err(error.context(format!("stopped at line {number}"))),
            Err(error) => {
                eprintln!("line {number}: {error:#}");
                progress.failed();
            }
        }
    }
    progress.finish()
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run().await {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
