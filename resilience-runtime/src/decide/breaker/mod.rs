//! The circuit breaker: it counts failures while closed, and hands out trials while open.

#[cfg(test)]
mod tests;
mod verdict;
mod window;

use std::time::Duration;

use resilience_policy::BreakerSettings;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub(crate) use self::verdict::{Cause, Evidence, Verdict, Weight};
use self::window::Window;
use super::progress::{Progress, ProgressLog};

/// The time between two early trials of a model.
pub(crate) const EARLY_TRIAL_INTERVAL: Duration = Duration::from_secs(1);
/// A model is seen to work for this long after an attempt got further than the latest failure.
const SEEN_TO_WORK: Duration = Duration::from_secs(2);
/// This many failures with no progress between them outweigh the progress that came before.
const OUTWEIGHING_FAILURES: u32 = 10;
/// Connections that break this soon after another broke with it.
const SAME_MOMENT: Duration = Duration::from_millis(50);

/// One attempt that was let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket {
    /// From [`ProgressLog::start`].
    pub(crate) number: u64,
    pub(crate) trial: Option<Trial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trial {
    /// The single trial that follows a cooldown.
    AfterCooldown,
    /// A trial during the cooldown, by a call that has nowhere else to go.
    Early,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Opened,
    /// Still open, but for longer or for another reason.
    Extended,
    Closed,
}

/// Why a breaker is open. A fleet shares this as JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reason {
    pub(crate) cause: Cause,
    /// It opened on one conclusive reply, so it keeps the whole cooldown.
    pub(crate) at_once: bool,
    pub(crate) symptom: Symptom,
}

/// How the failure that started last went. It says most about what a new attempt would meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Symptom {
    /// An attempt that reaches this has got further.
    bar: Progress,
    /// So has an early trial that is still thinking after this many seconds. `None` if the model hangs.
    outlasted_after: Option<u64>,
}

impl Symptom {
    fn of(failure: Evidence) -> Self {
        // Whole seconds, so that one outage has one symptom and a fleet is not told of each failure.
        let outlasted_after = failure.lasted.map(|lasted| (lasted * 5 / 4).as_secs() + 2);
        Self { bar: failure.bar, outlasted_after }
    }

    pub(crate) fn hangs(self) -> bool {
        self.outlasted_after.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Open {
    /// The end of the cooldown.
    pub(crate) until: Instant,
    pub(crate) reason: Reason,
    pub(crate) next_early_trial: Instant,
    /// The number of the trial after the cooldown, and when it lapses.
    trial: Option<(u64, Instant)>,
    early_trials_running: u32,
    early_trial_failed_at: Option<Instant>,
}

impl Open {
    /// Whether an early trial is running, and none has failed `since`.
    pub(crate) fn has_unrefuted_trial(&self, since: Instant) -> bool {
        self.early_trials_running > 0 && self.early_trial_failed_at.is_none_or(|failed| failed < since)
    }

    /// When the trial after the cooldown can next be had, unless that is now.
    pub(crate) fn closed_to_trials_until(&self, now: Instant) -> Option<Instant> {
        [Some(self.until), self.trial.map(|(_, lapses)| lapses)].into_iter().flatten().find(|until| now < *until)
    }
}

/// What came of recording a verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Recorded {
    pub(crate) change: Option<Change>,
    /// Its connection broke in the same moment as another, which was counted for both.
    pub(crate) broke_with_others: bool,
    /// It was the trial after a cooldown, whose place is now free.
    pub(crate) ends_trial: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Breaker {
    open: Option<Open>,
    window: Window,
    /// Attempts with a lower number started before the last change of state, and change nothing.
    floor: u64,
    /// The failure that started last, and its number.
    latest_failure: (u64, Symptom),
    /// When the last counted connection broke.
    broke_at: Option<Instant>,
    failed_at: Option<Instant>,
    closed_at: Option<Instant>,
    /// The number of the latest attempt to get further than the failures, and how many have failed since it did.
    failures_since: (u64, u32),
}

impl Breaker {
    pub(crate) fn open(&self) -> Option<Open> {
        self.open
    }

    /// The last moment at which it learned something that a new breaker would not know.
    pub(crate) fn remembers_from(&self) -> Option<Instant> {
        self.open.map(|open| open.until).or(self.failed_at.filter(|_| self.window.has_failures()))
    }

    /// Whether an attempt has just got further than the latest failure did, here or in a trial that closed the breaker.
    pub(crate) fn is_seen_to_work(&self, progress: &ProgressLog, now: Instant) -> bool {
        progress.was_reached_within(self.latest_failure.1.bar.max(Progress::ACCEPTED), SEEN_TO_WORK, now)
            || self.closed_at.is_some_and(|closed| self.open.is_none() && now < closed + SEEN_TO_WORK)
    }

    /// Whether only failures have come since it was last seen to work, and many. That is how an outage begins.
    pub(crate) fn has_only_failed_since(&self, progress: &ProgressLog) -> bool {
        let (number, failures) = self.failures_since;
        self.open.is_some()
            && failures >= OUTWEIGHING_FAILURES
            && progress.latest_to_reach(self.latest_failure.1.bar) == number
    }

    /// `lapses` bounds a trial after a cooldown, so that a future that is never polled again cannot hold it for ever.
    pub(crate) fn begin(&mut self, ticket: Ticket, lapses: Instant, now: Instant) {
        match (&mut self.open, ticket.trial) {
            (Some(open), Some(Trial::AfterCooldown)) => open.trial = Some((ticket.number, lapses)),
            (Some(open), Some(Trial::Early)) => {
                open.next_early_trial = now + EARLY_TRIAL_INTERVAL;
                open.early_trials_running += 1;
            }
            _ => {}
        }
    }

    /// Closes the breaker if this is a trial that has got further than the failures.
    pub(crate) fn advance(&mut self, ticket: Ticket, reached: Progress, now: Instant) -> Option<Change> {
        let is_current = |open: &Open| match ticket.trial {
            Some(Trial::AfterCooldown) => open.trial.is_some_and(|(number, _)| number == ticket.number),
            Some(Trial::Early) => ticket.number >= self.floor,
            None => false,
        };
        self.open.take_if(|open| is_current(open) && reached >= open.reason.symptom.bar)?;
        // The trial itself may yet fail, and then counts.
        (self.floor, self.closed_at) = (ticket.number, Some(now));
        Some(Change::Closed)
    }

    /// Closes the breaker if this is an early trial that has been thinking for longer than the failures took. A model
    /// that thinks for a minute would otherwise stay shut for a minute after it has recovered.
    pub(crate) fn outlast(&mut self, ticket: Ticket, age: Duration, now: Instant) -> Option<Change> {
        let after = self.open?.reason.symptom.outlasted_after?;
        (ticket.trial == Some(Trial::Early) && age.as_secs() >= after)
            .then(|| self.advance(ticket, Progress::COMPLETE, now))?
    }

    pub(crate) fn record(
        &mut self,
        ticket: Ticket,
        verdict: Verdict,
        settings: &BreakerSettings,
        progress: &ProgressLog,
        now: Instant,
    ) -> Recorded {
        let failure = match verdict {
            Verdict::Success => {
                return Recorded { change: self.advance(ticket, Progress::COMPLETE, now), ..Recorded::default() };
            }
            Verdict::Failure(failure) => Some(failure),
            Verdict::Nothing => None,
        };
        let is_own = |(number, _): &mut (u64, Instant)| *number == ticket.number;
        let ends_trial = self.open.as_mut().is_some_and(|open| open.trial.take_if(is_own).is_some());
        if let Some(open) =
            self.open.as_mut().filter(|_| ticket.trial == Some(Trial::Early) && ticket.number >= self.floor)
        {
            open.early_trials_running = open.early_trials_running.saturating_sub(1);
            open.early_trial_failed_at = failure.map(|_| now).or(open.early_trial_failed_at);
        }
        let broke_with_others = failure.is_some_and(|failure| self.on_failure(ticket.number, failure, progress, now));
        let change = match (self.open, failure) {
            (Some(open), Some(failure)) => {
                self.fail_while_open(open, ticket.number, failure, ends_trial.then_some(settings.cooldown), now)
            }
            (None, _) if settings.enabled && ticket.number >= self.floor => {
                let reason = self.count(ticket.number, failure.filter(|_| !broke_with_others), settings, progress);
                reason.and_then(|reason| self.set(Some((now + settings.cooldown, reason)), progress, now))
            }
            _ => None,
        };
        Recorded { change, broke_with_others, ends_trial }
    }

    /// Takes over another process's state: closed, or open until the given time.
    pub(crate) fn adopt(
        &mut self,
        to: Option<(Instant, Reason)>,
        progress: &ProgressLog,
        now: Instant,
    ) -> Option<Change> {
        if let Some((_, reason)) = to.filter(|(_, reason)| reason.symptom != self.latest_failure.1) {
            self.latest_failure = (progress.started(), reason.symptom);
        }
        self.set(to, progress, now)
    }

    /// Trials that are running go on if it stays open.
    fn set(&mut self, to: Option<(Instant, Reason)>, progress: &ProgressLog, now: Instant) -> Option<Change> {
        let change = match (&mut self.open, to) {
            (None, None) => return None,
            (Some(open), Some((until, reason))) => {
                (open.until, open.reason) = (until, reason);
                return Some(Change::Extended);
            }
            (None, Some(_)) => Change::Opened,
            (Some(_), None) => Change::Closed,
        };
        self.closed_at = to.is_none().then_some(now);
        let next_early_trial = now + EARLY_TRIAL_INTERVAL;
        self.open = to.map(|(until, reason)| Open {
            until,
            reason,
            next_early_trial,
            trial: None,
            early_trials_running: 0,
            early_trial_failed_at: None,
        });
        (self.window, self.floor) = (Window::default(), progress.started() + 1);
        Some(change)
    }

    /// Keeps the symptom up to date, and says whether the failure's connection broke together with an earlier one.
    fn on_failure(&mut self, number: u64, failure: Evidence, progress: &ProgressLog, now: Instant) -> bool {
        self.failed_at = Some(now);
        if number > self.latest_failure.0 {
            self.latest_failure = (number, Symptom::of(failure));
        }
        let (before, latest) = (self.failures_since, progress.latest_to_reach(self.latest_failure.1.bar));
        self.failures_since = (latest, if latest == before.0 { before.1.saturating_add(1) } else { 1 });
        if failure.weight != Weight::BrokenConnection {
            return false;
        }
        let with_others = self.broke_at.is_some_and(|earlier| now < earlier + SAME_MOMENT);
        if !with_others {
            self.broke_at = Some(now);
        }
        with_others
    }

    /// Adds a result to the window, and gives the reason if the breaker should now open.
    fn count(
        &mut self,
        number: u64,
        failure: Option<Evidence>,
        settings: &BreakerSettings,
        progress: &ProgressLog,
    ) -> Option<Reason> {
        self.window.insert(number, failure, settings.window, progress);
        let at_once = failure?.weight == Weight::OpensAtOnce;
        let cause = if at_once { Cause::Fault } else { self.window.trips(number, settings, progress)? };
        Some(Reason { cause, at_once, symptom: self.latest_failure.1 })
    }

    /// `new_cooldown` is set if this was the trial after the last one.
    fn fail_while_open(
        &mut self,
        before: Open,
        number: u64,
        failure: Evidence,
        new_cooldown: Option<Duration>,
        now: Instant,
    ) -> Option<Change> {
        let mut reason = Reason { symptom: self.latest_failure.1, ..before.reason };
        if number >= self.floor {
            // An old fault says nothing of a model that is now merely slow.
            let starts_afresh = new_cooldown.is_some() && reason.cause == Cause::Fault;
            reason.cause = if starts_afresh { failure.cause } else { reason.cause.and(failure.cause) };
            reason.at_once = failure.weight == Weight::OpensAtOnce || (reason.at_once && new_cooldown.is_none());
        }
        let mut after = Open { reason, ..before };
        if let Some(cooldown) = new_cooldown {
            (after.until, after.next_early_trial) = (now + cooldown, now + EARLY_TRIAL_INTERVAL);
        }
        self.open = Some(after);
        (after != before).then_some(Change::Extended)
    }
}
