//! Random policies, faults, callers and cancellations, and the promises that must hold whatever they are.

mod breaker;
mod caller;
mod checks;
mod pools;
mod provider;
mod run;
mod scenario;
mod weather;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;

use self::caller::Record;
use self::run::Run;
use super::{Checked, repeatably, seeds};
use crate::types::lock;

const SEEDS: &str = "SIMULATION_SEEDS";
const USUAL_SEEDS: u64 = 200;

/// What a usual run must come across, so that it cannot pass by testing nothing.
const LANDMARKS: &str = "Model Cache Degraded Replay Cancelled Abandoned Timeout Deadline BreakerOpen BulkheadFull \
                         InvalidOutput Store Tool Backoff Hint Breaker Bulkhead Duplicate Tools";

fn simulate(seed: u64) -> (Run, Checked) {
    repeatably(seed, async {
        let mut run = Run::new(seed);
        let verdict = run.play().await;
        (run, verdict)
    })
}

/// How a call ended, how its attempts did, and what it waited for.
fn landmarks(record: &Record) -> Vec<String> {
    let mut passed = vec![match &record.outcome {
        None => "Cancelled".to_owned(),
        Some(Ok(got)) => format!("{:?}", got.report.source),
        Some(Err(error)) => format!("{:?}", error.kind()),
    }];
    if let Some(report) = record.report() {
        passed.extend(report.attempts.iter().map(|attempt| format!("{:?}", attempt.outcome)));
        passed.extend(report.waits.iter().map(|wait| format!("{:?}", wait.cause)));
    }
    passed
}

#[test]
fn every_promise_holds_for_every_seed() {
    let seeds = seeds::chosen(SEEDS, USUAL_SEEDS);
    let (count, tally) = (seeds.end - seeds.start, Mutex::new(BTreeMap::<String, u64>::new()));
    seeds::check_each(seeds, SEEDS, "proof::simulation::every", |seed| {
        let (run, verdict) = simulate(seed);
        if count == 1 {
            println!("{}", run.trace());
        }
        let mut tally = lock(&tally);
        run.records.iter().flat_map(landmarks).for_each(|landmark| *tally.entry(landmark).or_default() += 1);
        verdict
    });
    let tally = lock(&tally);
    println!("{count} seeds: {tally:?}");
    let missed: Vec<_> = LANDMARKS.split(' ').filter(|landmark| !tally.contains_key(*landmark)).collect();
    assert!(count < USUAL_SEEDS || missed.is_empty(), "no seed came across {missed:?}");
}

#[test]
fn a_seed_gives_the_same_trace_every_time() {
    let trace = |seed| simulate(seed).0.trace();
    for seed in 0..10 {
        let on_another_thread = std::thread::spawn(move || trace(seed)).join().unwrap();
        assert_eq!(trace(seed), on_another_thread, "seed {seed}");
    }
    assert_ne!(trace(0), trace(1));
}
