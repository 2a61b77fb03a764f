//! The clocks of one attempt: which runs out next, and when.

use std::time::Duration;

use resilience_policy::Clocks;
use tokio::time::Instant;

use crate::types::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alarm {
    /// A clock ran out at this length.
    Expired(Clock, Duration),
    /// A clock that was shortened for the fallbacks' sake ran out, which says nothing about the model.
    Cut(Duration),
    Deadline,
}

#[derive(Debug)]
pub(crate) struct Watch {
    clocks: Clocks,
    pub(crate) started: Instant,
    /// Where the fallbacks' reserve begins, if this attempt must keep out of it.
    reserve: Option<Instant>,
    deadline: Instant,
    pub(crate) last_token: Instant,
    pub(crate) first_token: Option<Duration>,
    pub(crate) longest_gap: Duration,
}

impl Watch {
    pub(crate) fn start(clocks: Clocks, reserve: Option<Instant>, deadline: Instant, now: Instant) -> Self {
        Self {
            clocks,
            started: now,
            reserve,
            deadline,
            last_token: now,
            first_token: None,
            longest_gap: Duration::ZERO,
        }
    }

    pub(crate) fn token(&mut self, now: Instant) {
        let gap = now - self.last_token;
        match self.first_token {
            None => self.first_token = Some(gap),
            Some(_) => self.longest_gap = self.longest_gap.max(gap),
        }
        self.last_token = now;
    }

    /// The next alarm, if no token comes before it.
    pub(crate) fn due(&self) -> (Instant, Alarm) {
        let (clock, length) = match self.first_token {
            None => (Clock::FirstToken, self.clocks.first_token),
            Some(_) => (Clock::Idle, self.clocks.idle),
        };
        let mut due = (self.last_token + length, Alarm::Expired(clock, length));
        if let Some(reserve) = self.reserve.filter(|reserve| *reserve < due.0 && *reserve < self.deadline) {
            // An answer that is flowing is worth more than a fresh start, so it keeps a quarter of its idle clock.
            let least = if clock == Clock::Idle { length / 4 } else { Duration::ZERO };
            let at = reserve.max(self.last_token + least);
            due = (at, Alarm::Cut(at - self.last_token));
        }
        if let Some(whole) = self.clocks.attempt.filter(|whole| self.started + *whole <= due.0) {
            due = (self.started + whole, Alarm::Expired(Clock::Attempt, whole));
        }
        if self.deadline <= due.0 { (self.deadline, Alarm::Deadline) } else { due }
    }

    /// A time that no token can bring an alarm ahead of, so that a timer set for it need not be set again.
    pub(crate) fn next_look(&self, now: Instant) -> Instant {
        let soonest_idle = if self.reserve.is_some() { self.clocks.idle / 4 } else { self.clocks.idle };
        self.due().0.min(now + soonest_idle.max(Duration::from_millis(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    const CLOCKS: Clocks = Clocks {
        connect: secs(1),
        first_token: secs(10),
        idle: secs(4),
        thinking: secs(9),
        attempt: Some(secs(20)),
        starts_silent: false,
        batch_limit: None,
    };

    #[test]
    fn each_clock_takes_its_turn() {
        let start = Instant::now();
        let mut watch = Watch::start(CLOCKS, None, start + secs(60), start);
        assert_eq!(watch.due(), (start + secs(10), Alarm::Expired(Clock::FirstToken, secs(10))));
        watch.token(start + secs(1));
        assert_eq!(watch.due(), (start + secs(5), Alarm::Expired(Clock::Idle, secs(4))));
        watch.token(start + secs(18));
        assert_eq!(watch.due(), (start + secs(20), Alarm::Expired(Clock::Attempt, secs(20))));
        assert_eq!((watch.first_token, watch.longest_gap), (Some(secs(1)), secs(17)));
    }

    #[test]
    fn a_retry_is_cut_at_the_reserve_unless_it_is_flowing() {
        let start = Instant::now();
        let mut watch = Watch::start(CLOCKS, Some(start + secs(3)), start + secs(9), start);
        assert_eq!(watch.due(), (start + secs(3), Alarm::Cut(secs(3))));
        watch.token(start + secs(3));
        assert_eq!(watch.due(), (start + secs(4), Alarm::Cut(secs(1))));
        watch.token(start + secs(8));
        assert_eq!(watch.due(), (start + secs(9), Alarm::Deadline));
    }
}
