//! The retry budget, which keeps a crowd of callers from multiplying the load on a model that is struggling.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use resilience_policy::RetryBudget;
use tokio::time::Instant;

use crate::types::lock;

const WINDOW_SECONDS: u64 = 10;

#[derive(Debug)]
pub(crate) struct RetryCounter {
    origin: Instant,
    /// A slot for each second of the window: the second in the high half, its first attempts in the low half.
    /// These are atomic so that a healthy call takes no lock.
    first_attempts: [AtomicU64; WINDOW_SECONDS as usize],
    /// The running attempts that have had a token.
    answering: AtomicU64,
    retries: Mutex<VecDeque<Instant>>,
}

impl RetryCounter {
    pub(crate) fn new(now: Instant) -> Self {
        Self {
            origin: now,
            first_attempts: Default::default(),
            answering: AtomicU64::new(0),
            retries: Mutex::default(),
        }
    }

    pub(crate) fn count_first_attempt(&self, now: Instant) {
        let second = self.second(now);
        let count = |slot: u64| if slot >> 32 == second { slot + 1 } else { second << 32 | 1 };
        self.first_attempts[(second % WINDOW_SECONDS) as usize].update(Relaxed, Relaxed, count);
    }

    pub(crate) fn answer_began(&self) {
        self.answering.fetch_add(1, Relaxed);
    }

    pub(crate) fn answer_ended(&self) {
        self.answering.fetch_sub(1, Relaxed);
    }

    pub(crate) fn count_retry(&self, now: Instant) {
        lock(&self.retries).push_back(now);
    }

    /// Whether a retry within the window is still counted.
    pub(crate) fn has_retries(&self, now: Instant) -> bool {
        lock(&self.retries).back().is_some_and(|at| now - *at < Duration::from_secs(WINDOW_SECONDS))
    }

    /// Admission checks and counts under the model's lock, so that concurrent callers cannot overdraw.
    /// `written` is `None` for the built-in budget.
    pub(crate) fn has_room(&self, written: Option<RetryBudget>, now: Instant) -> bool {
        let mut retries = lock(&self.retries);
        while retries.front().is_some_and(|at| now - *at >= Duration::from_secs(WINDOW_SECONDS)) {
            retries.pop_front();
        }
        let second = self.second(now);
        let slots = self.first_attempts.iter().map(|slot| slot.load(Relaxed));
        let first: u64 =
            slots.filter(|slot| (slot >> 32) + WINDOW_SECONDS > second).map(|slot| slot & 0xffff_ffff).sum();
        // Long answers outlast the window, and the few of them that break off must still be retried.
        let traffic = if written.is_some() { first } else { first.max(self.answering.load(Relaxed)) };
        let settings = written.unwrap_or_default();
        (retries.len() + 1) as f64 <= f64::from(settings.base) + settings.ratio * traffic as f64
    }

    fn second(&self, now: Instant) -> u64 {
        (now - self.origin).as_secs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(budget: &RetryCounter, now: Instant) -> usize {
        (0..1000).take_while(|_| budget.has_room(None, now)).map(|_| budget.count_retry(now)).count()
    }

    #[test]
    fn it_allows_the_base_plus_a_share_of_recent_first_attempts() {
        let now = Instant::now();
        let budget = RetryCounter::new(now);
        (0..500).for_each(|_| budget.count_first_attempt(now));
        assert_eq!(drain(&budget, now), 120);
        assert_eq!(drain(&budget, now + Duration::from_secs(9)), 0);
        assert_eq!(drain(&budget, now + Duration::from_secs(10)), 20);
    }

    #[test]
    fn the_built_in_one_also_counts_answers_that_outlast_its_window() {
        let now = Instant::now();
        let budget = RetryCounter::new(now);
        (0..500).for_each(|_| budget.answer_began());
        assert_eq!(drain(&budget, now), 120);
        (0..500).for_each(|_| budget.answer_ended());
        assert_eq!(drain(&budget, now + Duration::from_secs(10)), 20);
    }
}
