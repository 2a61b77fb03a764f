//! The timeouts of one attempt: which runs out next, and when.

use std::time::Duration;

use resilience_policy::Clocks;
use tokio::time::Instant;

use super::deadline::Bound;
use crate::types::Clock;

/// What a batch of embeddings adds to the built-in timeout: a second for each so many texts, and for so many bytes.
const TEXTS_A_SECOND: usize = 50;
const BYTES_A_SECOND: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alarm {
    /// A timeout ran out at this length.
    Expired(Clock, Duration),
    /// A timeout that was shortened for the fallbacks' sake ran out, which says nothing about the model.
    Cut(Duration),
    Deadline,
}

#[derive(Debug)]
pub(crate) struct Timers {
    pub(crate) clocks: Clocks,
    pub(crate) started: Instant,
    /// Where the fallbacks' reserve begins, if this attempt must keep out of it.
    reserve: Option<Bound>,
    deadline: Bound,
    /// The model is at work and need show nothing.
    pub(crate) thinking: bool,
    pub(crate) last_token: Instant,
    pub(crate) first_token: Option<Duration>,
    /// Time spent thinking is no gap.
    pub(crate) longest_gap: Duration,
}

impl Timers {
    pub(crate) fn start(clocks: Clocks, reserve: Option<Bound>, deadline: Bound, now: Instant) -> Self {
        Self {
            clocks,
            started: now,
            reserve,
            deadline,
            thinking: clocks.starts_silent,
            last_token: now,
            first_token: None,
            longest_gap: Duration::ZERO,
        }
    }

    /// `thinking` says that the provider has a block open in which the model may work in silence.
    pub(crate) fn token(&mut self, thinking: bool, now: Instant) {
        let gap = now - self.last_token;
        match self.first_token {
            None => self.first_token = Some(gap),
            Some(_) if self.thinking => {}
            Some(_) => self.longest_gap = self.longest_gap.max(gap),
        }
        (self.last_token, self.thinking) = (now, thinking);
    }

    /// For how long the model has been answering or thinking. Other silence since its last token does not count.
    pub(crate) fn time_at_work(&self, now: Instant) -> Duration {
        let before = if self.clocks.starts_silent { Duration::ZERO } else { self.first_token.unwrap_or_default() };
        (if self.thinking { now } else { self.last_token }) - (self.started + before)
    }

    /// The next alarm, if no token comes before it.
    pub(crate) fn due(&self) -> (Instant, Alarm) {
        let (clock, length) = match self.first_token {
            None => (Clock::FirstToken, self.clocks.first_token),
            Some(_) if self.thinking => (Clock::Thinking, self.clocks.thinking),
            Some(_) => (Clock::Idle, self.clocks.idle),
        };
        let mut due = (self.last_token + length, Alarm::Expired(clock, length));
        let deadline = self.moved(self.deadline);
        if let Some(reserve) = self.reserve.map(|reserve| self.moved(reserve)).filter(|at| *at < due.0.min(deadline)) {
            // An answer that is flowing is worth more than a fresh start, so it keeps a quarter of its idle timeout.
            let least = if clock == Clock::FirstToken { Duration::ZERO } else { self.shortest_gap() / 4 };
            let at = reserve.max(self.last_token + least);
            due = (at, Alarm::Cut(at - self.last_token));
        }
        if let Some(whole) = self.clocks.attempt.filter(|whole| self.started + *whole <= due.0) {
            due = (self.started + whole, Alarm::Expired(Clock::Attempt, whole));
        }
        if deadline <= due.0 { (deadline, Alarm::Deadline) } else { due }
    }

    /// A time that no token can bring an alarm ahead of, so that a timer set for it need not be set again.
    pub(crate) fn next_check(&self, now: Instant) -> Instant {
        let soonest = if self.reserve.is_some() { self.shortest_gap() / 4 } else { self.shortest_gap() };
        self.due().0.min(now + soonest.max(Duration::from_millis(1)))
    }

    fn shortest_gap(&self) -> Duration {
        self.clocks.idle.min(self.clocks.thinking)
    }

    fn moved(&self, bound: Bound) -> Instant {
        if self.thinking { bound.limit } else { bound.limit.min(bound.at + self.time_at_work(self.last_token)) }
    }
}

/// The timeouts of a request for the embeddings of `texts`. A built-in one grows with the batch.
pub(crate) fn for_batch(clocks: Clocks, texts: &[String]) -> Clocks {
    let bytes: usize = texts.iter().map(String::len).sum();
    let more = Duration::from_secs((texts.len() / TEXTS_A_SECOND + bytes / BYTES_A_SECOND) as u64);
    let Some(limit) = clocks.batch_limit.filter(|_| !more.is_zero()) else { return clocks };
    let whole = (clocks.first_token + more).min(limit).max(clocks.first_token);
    Clocks { first_token: whole, idle: whole, attempt: Some(whole), starts_silent: true, ..clocks }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn clocks() -> Clocks {
        Clocks {
            first_token: secs(10),
            idle: secs(4),
            thinking: secs(12),
            attempt: Some(secs(20)),
            ..Clocks::default()
        }
    }

    fn fixed(at: Instant) -> Bound {
        Bound { at, limit: at }
    }

    #[test]
    fn each_timeout_takes_its_turn() {
        let start = Instant::now();
        let mut timers = Timers::start(clocks(), None, fixed(start + secs(60)), start);
        assert_eq!(timers.due(), (start + secs(10), Alarm::Expired(Clock::FirstToken, secs(10))));
        timers.token(true, start + secs(1));
        assert_eq!(timers.due(), (start + secs(13), Alarm::Expired(Clock::Thinking, secs(12))));
        timers.token(false, start + secs(11));
        assert_eq!(timers.due(), (start + secs(15), Alarm::Expired(Clock::Idle, secs(4))));
        timers.token(false, start + secs(18));
        assert_eq!(timers.due(), (start + secs(20), Alarm::Expired(Clock::Attempt, secs(20))));
        assert_eq!((timers.first_token, timers.longest_gap), (Some(secs(1)), secs(7)));
    }

    #[test]
    fn a_retry_is_cut_at_the_reserve_unless_it_is_flowing() {
        let start = Instant::now();
        let mut timers = Timers::start(clocks(), Some(fixed(start + secs(3))), fixed(start + secs(9)), start);
        assert_eq!(timers.due(), (start + secs(3), Alarm::Cut(secs(3))));
        timers.token(false, start + secs(3));
        assert_eq!(timers.due(), (start + secs(4), Alarm::Cut(secs(1))));
        timers.token(false, start + secs(8));
        assert_eq!(timers.due(), (start + secs(9), Alarm::Deadline));
    }

    #[test]
    fn a_built_in_deadline_stands_still_for_an_answer_but_not_for_a_stall() {
        let start = Instant::now();
        let deadline = Bound { at: start + secs(3), limit: start + secs(600) };
        let mut timers = Timers::start(Clocks { attempt: None, ..clocks() }, None, deadline, start);
        timers.token(false, start + secs(1));
        timers.token(false, start + secs(100));
        assert_eq!(timers.due(), (start + secs(102), Alarm::Deadline));
        assert_eq!(timers.time_at_work(start + secs(102)), secs(99));
    }
}
