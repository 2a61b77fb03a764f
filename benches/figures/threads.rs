//! Whether threads that share a client get in each other's way on healthy calls.
//!
//! A thread that meets a held lock goes to sleep, which the kernel counts as a voluntary context switch. With more
//! threads than cores, some are preempted while they hold a lock, so even a brief one shows.

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Result, anyhow};
use resilience_runtime::{Client, Error, llm_call};

use crate::rig::{Bound, Figures, client_saying, kernel_status, on_one_thread};

const CALLS_EACH: u32 = 100_000;
const RUNS: usize = 3;
const THREADS_PER_CORE: usize = 4;
const QUESTION: &str = "Name a dish.";

#[llm_call(model = "a", client = client)]
async fn annotated(client: &Client) -> Result<String, Error> {
    QUESTION
}

async fn built(client: &Client) -> Result<String, Error> {
    Ok(client.call(QUESTION).send().await?.value)
}

pub fn run(figures: &mut Figures) -> Result<()> {
    let dish = || "Shakshuka".to_owned();
    let (shared, other) = (client_saying(dish)?, client_saying(dish)?);

    let teams: [&[&Client]; 3] = [&[&shared], &[&shared, &other], &[&shared, &shared]];
    let mut best = [0.0_f64; 3];
    for _ in 0..RUNS {
        for (best, clients) in best.iter_mut().zip(teams) {
            *best = best.max(race(clients, annotated)?.calls_per_second / 1e3);
        }
    }
    let [alone, apart, together] = best;
    figures.note("1 thread: thousand calls a second", alone, "");
    figures.note("2 threads, a client each: thousand calls a second", apart, "");
    figures.note("2 threads, one client: thousand calls a second", together, "");

    let threads = THREADS_PER_CORE * thread::available_parallelism()?.get().min(8);
    let detail = format!("{threads} threads, one client");
    let sleeps = fewest_sleeps(&vec![&shared; threads], annotated)?;
    figures.check("annotated function: sleeps in 100,000 calls", sleeps, Bound::AtMost(1.0), &detail);
    let sleeps = fewest_sleeps(&vec![&shared; threads], built)?;
    figures.note("`Client::call`: sleeps in 100,000 calls", sleeps, &detail);

    let guarded = Mutex::new(dish());
    let locking = client_saying(move || guarded.lock().map(|dish| dish.clone()).unwrap_or_default())?;
    let sleeps = fewest_sleeps(&vec![&locking; threads], annotated)?;
    figures.note("control, one brief lock added: sleeps in 100,000 calls", sleeps, &detail);
    Ok(())
}

/// The kernel too makes a thread sleep now and then, but a lock would show in every run.
fn fewest_sleeps(clients: &[&Client], call: impl AsyncFn(&Client) -> Result<String, Error> + Sync) -> Result<f64> {
    (0..RUNS).try_fold(f64::MAX, |fewest, _| Ok(race(clients, &call)?.sleeps_per_100_000.min(fewest)))
}

struct Race {
    calls_per_second: f64,
    sleeps_per_100_000: f64,
}

/// Gives each of `clients` a thread, with a runtime of its own.
fn race(clients: &[&Client], call: impl AsyncFn(&Client) -> Result<String, Error> + Sync) -> Result<Race> {
    let sleeps_of = |client| {
        on_one_thread(async {
            call(client).await?;
            let before = kernel_status("voluntary_ctxt_switches")?;
            for _ in 0..CALLS_EACH {
                call(client).await?;
            }
            Ok(kernel_status("voluntary_ctxt_switches")? - before)
        })
    };
    let start = Instant::now();
    let sleeps: f64 = thread::scope(|scope| {
        let threads: Vec<_> = clients.iter().map(|&client| scope.spawn(move || sleeps_of(client))).collect();
        threads.into_iter().map(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?).sum::<Result<_>>()
    })?;
    let calls = f64::from(CALLS_EACH) * clients.len() as f64;
    Ok(Race { calls_per_second: calls / start.elapsed().as_secs_f64(), sleeps_per_100_000: sleeps / calls * 1e5 })
}
