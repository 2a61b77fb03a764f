//! Counts failures in the order in which their attempts started.
//!
//! Failures come back at once and answers take many seconds, so in the order of arrival a few failures look like a
//! streak. Here an attempt with no entry has succeeded or is still running, and either way it is no failure.

use std::collections::BTreeMap;

use resilience_policy::BreakerSettings;

use super::{Cause, Evidence};
use crate::decide::progress::{Progress, ProgressLog};

/// Entries leave as later attempts complete. This bounds them when none does.
const MOST_ENTRIES: usize = 1 << 15;
/// How many attempts with no verdict a count looks past, on each side.
const MOST_PASSED_OVER: u64 = 1024;

/// By the attempt's number: its failure, or `None` if it gave no verdict.
#[derive(Debug, Default)]
pub(super) struct Window(BTreeMap<u64, Option<Evidence>>);

/// A failure near another, and how many counted attempts after that one it started. Negative is before.
type Neighbour = (i64, Cause);

impl Window {
    pub(super) fn has_failures(&self) -> bool {
        self.0.values().any(Option::is_some)
    }

    pub(super) fn insert(&mut self, number: u64, failure: Option<Evidence>, window: u32, progress: &ProgressLog) {
        self.0.insert(number, failure);
        let completed = progress.latest_to_reach(Progress::COMPLETE);
        while let Some((&first, _)) = self.0.first_key_value()
            && (first + u64::from(window) <= completed || self.0.len() > MOST_ENTRIES)
        {
            self.0.pop_first();
        }
    }

    /// The cause, if the failure of attempt `number` makes enough to open the breaker.
    pub(super) fn trips(&self, number: u64, settings: &BreakerSettings, progress: &ProgressLog) -> Option<Cause> {
        let is_news = |number: u64, failure: &Evidence| {
            progress.latest_to_reach(failure.bar) < number + u64::from(settings.window)
        };
        let own = self.0.get(&number)?.filter(|failure| is_news(number, failure))?;
        let reach = u64::from(settings.window.max(settings.consecutive));
        let mut failures = neighbours(self.0.range(..number).rev(), number, reach, is_news);
        failures.reverse();
        failures.push((0, own.cause));
        failures.extend(neighbours(self.0.range(number + 1..), number, reach, is_news));

        let over_the_rate = (settings.failure_rate * f64::from(settings.window)) as usize + 1;
        let streak = within(&failures, settings.consecutive as usize, settings.consecutive);
        streak.or_else(|| within(&failures, over_the_rate, settings.window))
    }
}

/// The failures among `entries`, which lead away from attempt `from`, that are under `reach` counted attempts from it.
fn neighbours<'a>(
    entries: impl Iterator<Item = (&'a u64, &'a Option<Evidence>)>,
    from: u64,
    reach: u64,
    is_news: impl Fn(u64, &Evidence) -> bool,
) -> Vec<Neighbour> {
    let (mut found, mut passed_over) = (Vec::new(), 0);
    for (&number, entry) in entries {
        let distance = number.abs_diff(from) - passed_over;
        match entry {
            _ if distance >= reach || passed_over >= MOST_PASSED_OVER => break,
            None => passed_over += 1,
            Some(failure) if is_news(number, failure) => {
                found.push((if number < from { -(distance as i64) } else { distance as i64 }, failure.cause));
            }
            Some(_) => {}
        }
    }
    found
}

/// The joint cause of `count` failures that lie within `attempts` attempts, if there are such.
fn within(failures: &[Neighbour], count: usize, attempts: u32) -> Option<Cause> {
    let is_dense = |run: &&[Neighbour]| run[run.len() - 1].0 - run[0].0 < i64::from(attempts);
    failures.windows(count.max(1)).find(is_dense)?.iter().map(|(_, cause)| *cause).reduce(Cause::and)
}
