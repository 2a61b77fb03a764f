//! How far attempts get. An answer takes many seconds, so it shows that a model works long before it ends.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

/// The numbers of ticks at which an answer reaches its next level. The first token is the first tick.
const TICKS: [u32; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128];
/// A token is a tick if it comes this long after the last tick. Counting tokens would depend on how they are buffered.
pub(crate) const TICK: Duration = Duration::from_millis(700);
/// The levels below [`Progress::COMPLETE`].
const LEVELS: usize = Progress::COMPLETE.0 as usize;

/// How far one attempt has got: sent, accepted, through the levels of answering, complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Progress(u8);

impl Progress {
    pub(crate) const SENT: Self = Self(0);
    /// The status was a success.
    pub(crate) const ACCEPTED: Self = Self(1);
    pub(crate) const FIRST_TOKEN: Self = Self(2);
    pub(crate) const COMPLETE: Self = Self(2 + TICKS.len() as u8);

    pub(crate) fn after_ticks(ticks: u32) -> Self {
        Self(Self::ACCEPTED.0 + TICKS.partition_point(|level| *level <= ticks) as u8)
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1).min(Self::COMPLETE)
    }
}

/// Numbers one model's attempts in the order in which they start, and records the latest to reach each level.
///
/// It is made of atomics so that a healthy call takes no lock. Two threads that race may leave the earlier of their
/// two records, which the next attempt corrects.
#[derive(Debug)]
pub(crate) struct ProgressLog {
    origin: Instant,
    started: AtomicU64,
    reached: [Latest; LEVELS],
    /// By the level that the attempt had when it completed. It passed all the higher ones at that moment.
    completed: [Latest; LEVELS],
}

#[derive(Debug, Default)]
struct Latest {
    number: AtomicU64,
    /// Milliseconds from the origin, plus one. Zero means never.
    time: AtomicU64,
}

impl ProgressLog {
    pub(crate) fn new(now: Instant) -> Self {
        Self { origin: now, started: AtomicU64::new(0), reached: Default::default(), completed: Default::default() }
    }

    /// The number of a new attempt, from 1.
    pub(crate) fn start(&self) -> u64 {
        self.started.fetch_add(1, Relaxed) + 1
    }

    /// The number of the latest attempt.
    pub(crate) fn started(&self) -> u64 {
        self.started.load(Relaxed)
    }

    pub(crate) fn advance(&self, number: u64, from: Progress, to: Progress, now: Instant) {
        let (from, time) = (usize::from(from.0), self.time(now));
        let records = if to == Progress::COMPLETE {
            self.completed.get(from..=from)
        } else {
            self.reached.get(from + 1..=usize::from(to.0))
        };
        for record in records.unwrap_or_default() {
            record.number.store(record.number.load(Relaxed).max(number), Relaxed);
            record.time.store(time, Relaxed);
        }
    }

    /// The highest number of an attempt that has reached `level`, or zero.
    pub(crate) fn latest_to_reach(&self, level: Progress) -> u64 {
        self.crossings(level).map(|record| record.number.load(Relaxed)).max().unwrap_or(0)
    }

    /// Whether some attempt passed `level` in the last `period`. One that passed it earlier and runs on does not count.
    pub(crate) fn was_reached_within(&self, level: Progress, period: Duration, now: Instant) -> bool {
        let since = self.time(now).saturating_sub(period.as_millis() as u64);
        self.crossings(level).any(|record| record.time.load(Relaxed) > since)
    }

    fn crossings(&self, level: Progress) -> impl Iterator<Item = &Latest> {
        let level = usize::from(level.0);
        self.reached.get(level).into_iter().chain(self.completed.iter().take(level))
    }

    fn time(&self, now: Instant) -> u64 {
        let elapsed = now - self.origin;
        elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis()) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn finishing_an_old_answer_does_not_show_that_new_requests_are_accepted() {
        let start = Instant::now();
        let log = ProgressLog::new(start);
        let (number, later) = (log.start(), start + 30 * SECOND);
        log.advance(number, Progress::SENT, Progress::FIRST_TOKEN, start);
        assert!(log.was_reached_within(Progress::ACCEPTED, SECOND, start));
        log.advance(number, Progress::FIRST_TOKEN, Progress::COMPLETE, later);
        assert!(!log.was_reached_within(Progress::ACCEPTED, SECOND, later));
        assert!(log.was_reached_within(Progress::after_ticks(50), SECOND, later));
        assert_eq!([Progress::ACCEPTED, Progress::COMPLETE].map(|level| log.latest_to_reach(level)), [1, 1]);
    }

    #[test]
    fn the_longest_answer_is_still_short_of_complete() {
        assert_eq!(Progress::after_ticks(1), Progress::FIRST_TOKEN);
        assert_eq!(Progress::after_ticks(u32::MAX).next(), Progress::COMPLETE);
        assert_eq!(Progress::COMPLETE.next(), Progress::COMPLETE);
    }
}
