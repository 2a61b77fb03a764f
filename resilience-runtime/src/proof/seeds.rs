//! Which seeds to run, and running them on every core.

use std::num::NonZero;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use super::Checked;
use crate::types::lock;

/// The seeds that an environment variable names: `N` for the first N, or `A..B`.
pub(super) fn chosen(variable: &str, usual: u64) -> Range<u64> {
    let Ok(text) = std::env::var(variable) else { return 0..usual };
    parse(&text).unwrap_or_else(|| panic!("{variable} is {text:?}; write a count such as 2000, or a range: 17..18"))
}

fn parse(text: &str) -> Option<Range<u64>> {
    let (from, to) = text.split_once("..").unwrap_or(("0", text));
    Some(from.trim().parse().ok()?..to.trim().parse().ok()?).filter(|seeds| !seeds.is_empty())
}

/// Panics for the lowest seed that fails, with the command that replays it. `test` is a filter for the caller.
pub(super) fn check_each(seeds: Range<u64>, variable: &str, test: &str, check: impl Fn(u64) -> Checked + Sync) {
    let (left, failures) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let next = || lock(&left).next();
    let work = || {
        while let Some(seed) = next() {
            let outcome = catch_unwind(AssertUnwindSafe(|| check(seed)));
            if let Err(broken) = outcome.unwrap_or_else(|_| Err("it panicked".to_owned())) {
                lock(&failures).push((seed, broken));
                *lock(&left) = 0..0;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(work);
        }
    });
    if let Some((seed, broken)) = lock(&failures).iter().min() {
        let replay = format!("{variable}={seed}..{} cargo test --workspace --lib {test}", seed + 1);
        panic!("seed {seed} fails: {broken}\n\nReplay it with:\n    {replay}\n");
    }
}

#[test]
fn seeds_are_a_count_or_a_range_and_never_none() {
    assert_eq!(["3", " 17..18 ", "0", "5..5", "many"].map(parse), [Some(0..3), Some(17..18), None, None, None]);
}
