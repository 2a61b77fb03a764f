//! The figures of `docs/performance.md`: `cargo bench --bench figures -- [NAME]...`.
//!
//! Each benchmark prints what it measured beside its bound. The exit status is 1 if a bound was missed, and 2 if a
//! benchmark could not run.

mod budget;
mod decode;
mod hedge;
mod isolation;
mod journal;
mod learned;
mod limit;
mod memory;
mod outage;
mod overhead;
mod pool;
mod redis_down;
mod repair;
mod rig;
mod threads;
mod traffic;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use rig::{Figures, child};

type Benchmark = (&'static str, fn(&mut Figures) -> Result<()>);

const BENCHMARKS: [Benchmark; 15] = [
    ("overhead", overhead::run),
    ("threads", threads::run),
    ("decode", decode::run),
    ("repair", repair::run),
    ("journal", journal::run),
    ("memory", memory::run),
    ("traffic", traffic::run),
    ("outage", outage::run),
    ("isolation", isolation::run),
    ("limit", limit::run),
    ("pool", pool::run),
    ("learned", learned::run),
    ("budget", budget::run),
    ("hedge", hedge::run),
    ("redis-down", redis_down::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.as_slice() {
        [flag, role, orders] if flag == child::FLAG => play(role, orders).map(|()| ExitCode::SUCCESS),
        // `cargo bench` passes this flag, and `cargo test` does not.
        _ if arguments.iter().any(|argument| argument == "--bench") => choose(&arguments).map(measure),
        _ => Ok(ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn choose(arguments: &[String]) -> Result<Vec<Benchmark>> {
    let find = |name: &String| {
        let known = BENCHMARKS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let names = BENCHMARKS.map(|(name, _)| name).join(", ");
        known.with_context(|| format!("there is no benchmark `{name}`; choose from {names}"))
    };
    let chosen: Vec<_> = arguments.iter().filter(|argument| *argument != "--bench").map(find).collect::<Result<_>>()?;
    Ok(if chosen.is_empty() { BENCHMARKS.to_vec() } else { chosen })
}

fn measure(benchmarks: Vec<Benchmark>) -> ExitCode {
    let (start, mut figures, mut broken) = (Instant::now(), Figures::default(), 0);
    for (name, run) in benchmarks {
        println!("\n{name}");
        if let Err(error) = run(&mut figures) {
            println!("  COULD NOT RUN: {error:#}");
            broken += 1;
        }
    }
    let Figures { held, missed } = figures;
    println!("\nbounds held: {held}, missed: {missed}; could not run: {broken}; {:.0?}", start.elapsed());
    ExitCode::from(if broken > 0 { 2 } else { u8::from(missed > 0) })
}

/// The part of a child process.
fn play(role: &str, orders: &str) -> Result<()> {
    match role {
        rig::canned::ROLE => rig::canned::serve(serde_json::from_str(orders)?),
        rig::fleet::ROLE => rig::fleet::member(serde_json::from_str(orders)?),
        budget::ROLE => budget::spender(serde_json::from_str(orders)?),
        decode::ROLE => decode::decoder(),
        memory::ROLE => memory::client(serde_json::from_str(orders)?),
        repair::limits::ROLE => repair::limits::measure_memory(serde_json::from_str(orders)?),
        overhead::ROLE => overhead::client(serde_json::from_str(orders)?),
        traffic::ROLE => traffic::measure(serde_json::from_str(orders)?),
        _ => bail!("there is no role `{role}`"),
    }
}
