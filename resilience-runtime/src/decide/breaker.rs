//! The circuit breaker: closed, open, or open with one trial under way.

use std::collections::VecDeque;
use std::time::Duration;

use resilience_policy::{BreakerSettings, Clocks};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::types::Clock;

/// Why attempts failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// At least one failed by the provider's doing.
    Fault,
    /// Only our own clocks ran out. These are the longest that did, in the order of [`lengths`], and zero for none.
    Clocks([Duration; 5]),
}

fn lengths(clocks: &Clocks) -> [Duration; 5] {
    [clocks.connect, clocks.first_token, clocks.idle, clocks.thinking, clocks.attempt.unwrap_or(Duration::MAX)]
}

impl Cause {
    pub(crate) fn clock(clock: Clock, clocks: &Clocks) -> Self {
        let mut expired = [Duration::ZERO; 5];
        expired[clock as usize] = lengths(clocks)[clock as usize];
        Self::Clocks(expired)
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Clocks(a), Self::Clocks(b)) => Self::Clocks(std::array::from_fn(|at| a[at].max(b[at]))),
            _ => Self::Fault,
        }
    }

    /// Whether a function with these clocks is so much more patient that the failures say nothing about it.
    fn spares(self, clocks: &Clocks) -> bool {
        let Self::Clocks(expired) = self else { return false };
        // An attempt's clock bounds all the others.
        let whole = clocks.attempt.unwrap_or(Duration::MAX);
        lengths(clocks).iter().zip(expired).all(|(own, expired)| whole.min(*own) > expired.saturating_mul(2))
    }
}

/// What one attempt says about a model's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Success,
    Failure(Cause),
    /// No later attempt will do better, as when the quota is spent.
    Hopeless,
    Nothing,
}

/// Permission for one attempt, valid for the state in which it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    pub(crate) epoch: u64,
    pub(crate) trial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    CoolingUntil(Instant),
    /// Another call has the trial, and gives it up by this time at the latest.
    TrialUntil(Instant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Opened,
    /// Still open, for longer or for more functions.
    Extended,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Open {
    pub(crate) until: Instant,
    pub(crate) cause: Cause,
    pub(crate) trial_until: Option<Instant>,
}

#[derive(Debug, Default)]
pub(crate) struct Breaker {
    /// Grows with each change of state, so that late results can be told from current ones.
    epoch: u64,
    open: Option<Open>,
    window: Window,
}

impl Breaker {
    pub(crate) fn open(&self) -> Option<Open> {
        self.open
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Closed with no failure in the window, so that a success would change nothing.
    pub(crate) fn is_clean(&self) -> bool {
        self.open.is_none() && self.window.failures.is_empty()
    }

    /// Why an attempt with these clocks would be refused now, if it would.
    pub(crate) fn refusal(&self, clocks: &Clocks, now: Instant) -> Option<Refusal> {
        self.open.filter(|open| !open.cause.spares(clocks)).and_then(|open| open.why_no_trial(now))
    }

    /// `deadline` bounds a trial, so that a future that is never polled again cannot wedge the breaker.
    pub(crate) fn admit(&mut self, clocks: &Clocks, now: Instant, deadline: Instant) -> Result<Ticket, Refusal> {
        if let Some(refusal) = self.refusal(clocks, now) {
            return Err(refusal);
        }
        let mut trial = false;
        if let Some(open) = self.open.as_mut().filter(|open| open.why_no_trial(now).is_none()) {
            open.trial_until = Some(deadline);
            self.epoch += 1;
            trial = true;
        }
        Ok(Ticket { epoch: self.epoch, trial })
    }

    pub(crate) fn record(
        &mut self,
        ticket: Ticket,
        verdict: Verdict,
        settings: &BreakerSettings,
        now: Instant,
    ) -> Option<Change> {
        if ticket.epoch != self.epoch {
            return None;
        }
        let failure = match verdict {
            Verdict::Failure(cause) => Some(cause),
            Verdict::Hopeless => Some(Cause::Fault),
            Verdict::Success | Verdict::Nothing => None,
        };
        let until = now + settings.cooldown;
        match (&mut self.open, failure) {
            (None, _) if verdict == Verdict::Nothing => None,
            (None, _) => {
                let tripped = self.window.push(failure, settings);
                let cause = if verdict == Verdict::Hopeless { Cause::Fault } else { tripped? };
                self.set(Some((until, cause)));
                Some(Change::Opened)
            }
            (Some(open), Some(cause)) if ticket.trial => {
                // An old fault says nothing of a model that is now merely slow.
                let cause = if open.cause == Cause::Fault { cause } else { open.cause.and(cause) };
                self.set(Some((until, cause)));
                Some(Change::Extended)
            }
            // A patient function, which was let through, has failed too.
            (Some(open), Some(cause)) => {
                open.cause = open.cause.and(cause);
                Some(Change::Extended)
            }
            (Some(_), None) if !ticket.trial => None,
            (Some(_), None) if verdict == Verdict::Success => {
                self.set(None);
                Some(Change::Closed)
            }
            (Some(open), None) => {
                open.trial_until = None;
                None
            }
        }
    }

    /// Closes the breaker, or opens it until the given time.
    pub(crate) fn set(&mut self, open: Option<(Instant, Cause)>) {
        self.open = open.map(|(until, cause)| Open { until, cause, trial_until: None });
        self.window = Window::default();
        self.epoch += 1;
    }
}

impl Open {
    fn why_no_trial(self, now: Instant) -> Option<Refusal> {
        if now < self.until {
            return Some(Refusal::CoolingUntil(self.until));
        }
        self.trial_until.filter(|until| now < *until).map(Refusal::TrialUntil)
    }
}

/// The failures among the latest attempts.
#[derive(Debug, Default)]
struct Window {
    attempts: u64,
    /// Each with the number of its attempt.
    failures: VecDeque<(u64, Cause)>,
    streak: Option<(u32, Cause)>,
}

impl Window {
    /// Counts an attempt, and gives the cause if the failures are now enough to open the breaker.
    fn push(&mut self, failure: Option<Cause>, settings: &BreakerSettings) -> Option<Cause> {
        self.attempts += 1;
        while self.failures.front().is_some_and(|(at, _)| self.attempts - at >= u64::from(settings.window)) {
            self.failures.pop_front();
        }
        let streak = self.streak.take();
        let cause = failure?;
        self.failures.push_back((self.attempts, cause));
        let (length, streak_cause) = streak.map_or((1, cause), |(length, earlier)| (length + 1, earlier.and(cause)));
        self.streak = Some((length, streak_cause));
        if length >= settings.consecutive {
            Some(streak_cause)
        } else if self.failures.len() as f64 > settings.failure_rate * f64::from(settings.window) {
            self.failures.iter().map(|(_, cause)| *cause).reduce(Cause::and)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests;
