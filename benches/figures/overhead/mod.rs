//! Instructions for one call, as a multiple of those of a client with no resilience at all.

mod by_hand;

use anyhow::{Context, Result, ensure};
use resilience_runtime::{Client, Error, llm_call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rig::canned::{self, ANSWER, Delivery};
use crate::rig::{Bound, Figures, child, model_at, on_one_thread};
use by_hand::ByHand;

pub const ROLE: &str = "overhead-client";
/// The difference between two runs leaves out start-up and the first connection.
const CALLS: [u32; 2] = [20, 120];
const SYSTEM: &str = "You plan meals. Reply with one recipe as JSON.";
const QUESTION: &str = "What can I make from eggs and tomatoes?";

#[derive(Deserialize, JsonSchema)]
struct Recipe {
    title: String,
    #[schemars(range(min = 1, max = 240))]
    minutes: u32,
    ingredients: Vec<String>,
    steps: Vec<String>,
}

// The clocks, retries and breaker are on by default. The system text is a literal, as an expression is checked anew
// for each call.
#[llm_call(model = "a", system = "You plan meals. Reply with one recipe as JSON.")]
async fn text() -> Result<String, Error> {
    QUESTION
}

#[llm_call(model = "a", system = "You plan meals. Reply with one recipe as JSON.")]
async fn recipe() -> Result<Recipe, Error> {
    QUESTION
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Orders {
    base_url: String,
    stream: bool,
    typed: bool,
    annotated: bool,
    calls: u32,
}

pub fn run(figures: &mut Figures) -> Result<()> {
    let chunks = |chunks| Delivery::Stream { chunks, together: 1 };
    let cases =
        [("whole reply", Delivery::Whole, 1.25), ("20 chunks", chunks(20), 1.0), ("200 chunks", chunks(200), 0.95)];
    for (case, delivery, most_for_text) in cases {
        let (_server, base_url) = canned::start(delivery)?;
        let stream = matches!(delivery, Delivery::Stream { .. });
        for (typed, kind, most) in [(false, "text", most_for_text), (true, "typed", 1.5)] {
            let orders = |annotated, calls| Orders { base_url: base_url.clone(), stream, typed, annotated, calls };
            let per_call = |annotated| -> Result<f64> {
                let [few, many] = CALLS.map(|calls| instructions(&orders(annotated, calls)));
                Ok((many? - few?) / f64::from(CALLS[1] - CALLS[0]))
            };
            let (ours, floor) = (per_call(true)?, per_call(false)?);
            let detail = format!("{:.0}k instructions against {:.0}k", ours / 1e3, floor / 1e3);
            let what = format!("{case}, {kind}: times the hand-written");
            figures.check(&what, ours / floor, Bound::AtMost(most), &detail);
        }
    }
    Ok(())
}

fn instructions(orders: &Orders) -> Result<f64> {
    let callgrind = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"];
    let output = child::command(&callgrind, ROLE, orders)?.output().context("cannot start `valgrind`; install it")?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the client failed under callgrind:\n{log}");
    let total = log.lines().find_map(|line| line.split_once("Collected :"));
    Ok(total.with_context(|| format!("callgrind gave no total:\n{log}"))?.1.trim().parse()?)
}

pub fn client(Orders { base_url, stream, typed, annotated, calls }: Orders) -> Result<()> {
    child::end_if_hung();
    if annotated {
        Client::builder().model("a", model_at(&base_url).stream(stream)).build()?.install()?;
        repeat(calls, typed, async || Ok(text().await?), async || Ok(recipe().await?))
    } else {
        let client = ByHand::new(&base_url, stream)?;
        let text = async || client.ask(SYSTEM, QUESTION).await;
        repeat(calls, typed, text, async || Ok(serde_json::from_str(&text().await?)?))
    }
}

fn repeat(
    calls: u32,
    typed: bool,
    text: impl AsyncFn() -> Result<String>,
    recipe: impl AsyncFn() -> Result<Recipe>,
) -> Result<()> {
    on_one_thread(async {
        for _ in 0..calls {
            let is_right = if typed {
                let Recipe { title, minutes, ingredients, steps } = recipe().await?;
                (title.as_str(), minutes, ingredients.len(), steps.len()) == ("Shakshuka", 30, 6, 4)
            } else {
                text().await? == ANSWER
            };
            ensure!(is_right, "the answer is not the one that was sent");
        }
        Ok(())
    })
}
