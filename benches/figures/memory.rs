//! The memory of 10,000 streaming calls that are all open at once, and its growth over ten such rounds.

use anyhow::{Context, Result, bail, ensure};
use resilience_runtime::{Client, Error, Event, Streamed, llm_call};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::rig::canned::{self, ANSWER, Delivery};
use crate::rig::child::{self, Child};
use crate::rig::{Bound, Figures, kernel_status, model_at, on_all_cores};

pub const ROLE: &str = "memory-client";
const CALLS: usize = 10_000;
const ROUNDS: usize = 10;
/// A socket for each call, and room for connections that are still closing.
const OPEN_FILES: u64 = 16_000;

// The clocks are long because the connections queue at one listener, and each stream waits for the last to open.
#[llm_call(model = "a", retries = 0, timeout_connect = "40s", timeout_first_token = "60s", timeout_idle = "60s")]
async fn recipe(number: usize) -> Result<Streamed<String>, Error> {
    format!("Suggest dinner number {number}.")
}

/// Resident memory, in bytes.
#[derive(Serialize, Deserialize)]
struct Resident {
    at_start: f64,
    peak_after_round: Vec<f64>,
}

pub fn run(figures: &mut Figures) -> Result<()> {
    let limit = Rlimit { current: Some(OPEN_FILES), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit)
        .with_context(|| format!("cannot allow {OPEN_FILES} open files; raise the hard limit, `ulimit -H -n`"))?;

    let (_server, base_url) = canned::start(Delivery::Stream { chunks: 20, together: CALLS })?;
    let mut client = Child::start(&mut child::command(&[], ROLE, &base_url)?)?;
    let Resident { at_start, peak_after_round } = client.receive()?;

    let (second, last) = (peak_after_round[1], peak_after_round[ROUNDS - 1]);
    let detail = format!("a peak of {:.0} MB, from {:.0} MB", last / 1e6, at_start / 1e6);
    figures.check(
        "kB for each of 10,000 open streams",
        (last - at_start) / 1e3 / CALLS as f64,
        Bound::Under(45.0),
        &detail,
    );
    let peaks: Vec<_> = peak_after_round.iter().map(|peak| format!("{:.0}", peak / 1e6)).collect();
    let detail = format!("MB by round: {}", peaks.join(" "));
    figures.check("the peak after ten rounds over that after two", last / second, Bound::AtMost(1.1), &detail);
    Ok(())
}

pub fn client(base_url: String) -> Result<()> {
    child::end_with_parent();
    child::end_if_hung();
    Client::builder().model("a", model_at(&base_url)).build()?.install()?;
    let bytes = |field| kernel_status(field).map(|kibibytes| kibibytes * 1024.0);
    on_all_cores(async {
        let mut resident = Resident { at_start: bytes("VmRSS")?, peak_after_round: Vec::new() };
        for _ in 0..ROUNDS {
            let mut calls: JoinSet<_> = (0..CALLS).map(read_to_end).collect();
            while let Some(outcome) = calls.join_next().await {
                outcome??;
            }
            resident.peak_after_round.push(bytes("VmHWM")?);
        }
        child::report(&resident)
    })
}

async fn read_to_end(number: usize) -> Result<()> {
    let mut stream = recipe(number).await?;
    while let Some(event) = stream.next_event().await {
        if let Event::Done(answer) = event? {
            ensure!(answer.value == ANSWER, "the answer is not the one that was sent");
            return Ok(());
        }
    }
    bail!("a stream ended without an answer")
}
