//! Whether an attempt may start: the one decision over backoff, hints, the breaker, the retry budget, the rate limit
//! and the time that is left.

#[cfg(test)]
mod tests;

use std::time::Duration;

use resilience_policy::{Link, Policy, RetryBudget, WhenBusy};
use tokio::time::Instant;

use super::breaker::{Breaker, Open, Ticket, Trial};
use super::next::should_wait_for_hint;
use super::progress::ProgressLog;
use super::retry_budget::RetryCounter;
use crate::types::WaitCause;

/// How long, in all, a call with nowhere else to go waits for a model to show that it works.
const LAST_RESORT_WAIT: Duration = Duration::from_secs(3);
/// How often it looks meanwhile. Attempts record their progress without a lock, and so wake nobody.
const LAST_RESORT_POLL: Duration = Duration::from_millis(100);
/// How often a patient call looks at the retry budget, which other calls' first attempts refill at any time.
const BUDGET_POLL: Duration = Duration::from_millis(250);

/// What is known of one model.
pub(crate) struct ModelState<'a> {
    pub(crate) breaker: &'a mut Breaker,
    pub(crate) progress: &'a ProgressLog,
    pub(crate) retries: &'a RetryCounter,
    /// The end of a pause that the provider asked for.
    pub(crate) held_until: Option<Instant>,
}

/// An attempt that a call would like to make.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) link: &'a Link,
    /// `None` if nobody wrote one.
    pub(crate) retry_budget: Option<RetryBudget>,
    pub(crate) purpose: Purpose,
    pub(crate) alternatives: Alternatives,
    /// The end of its backoff, or of its own hint.
    pub(crate) not_before: Option<(Instant, WaitCause)>,
    /// It has waited for one hint already.
    pub(crate) has_heeded_hint: bool,
    /// Its step began late, as after a queue, so the time kept for later models binds even a first attempt.
    pub(crate) is_late: bool,
    /// No wait may end later.
    pub(crate) latest_start: Instant,
    /// When the call ends in any case.
    pub(crate) limit: Instant,
    pub(crate) room: Room,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    First,
    Retry,
    Hedge,
    /// A re-ask, or a retry that adds no load to a struggling provider. It takes nothing from the retry budget.
    Free,
}

/// What the call can do if this attempt is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alternatives {
    LaterModels,
    /// This is the end of the chain, but the call has not yet gone back to the models that it passed over.
    NoLaterModel,
    /// Only `degrade` or a stale answer is left.
    Substitute,
    /// The call would fail.
    None(LastResortWait),
}

/// How long a call with nowhere else to go has been waiting, and may yet wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LastResortWait {
    since: Instant,
    left: Duration,
}

impl LastResortWait {
    pub(crate) fn begin(now: Instant) -> Self {
        Self { since: now, left: LAST_RESORT_WAIT }
    }

    pub(crate) fn after(self, waited: Duration) -> Self {
        Self { left: self.left.saturating_sub(waited), ..self }
    }
}

/// How the attempt stands with the rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    Unlimited,
    NotReserved,
    ReservedFrom(Instant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Go(Ticket),
    /// Ask again then.
    WaitUntil(Instant, WaitCause),
    /// Reserve room under the rate limit, which may be on another machine, and ask again.
    Reserve {
        max_wait: Duration,
    },
    Skip(Skip),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Skip {
    pub(crate) reason: SkipReason,
    /// The call may come back to this model if no other answers.
    pub(crate) may_return: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SkipReason {
    /// A provider's hint has this long to run.
    Held(Duration),
    /// The breaker is open, with this much of its cooldown left.
    CoolingDown(Duration),
    /// The breaker is open, and another call is making the trial.
    OnTrial,
    RetryBudget,
    /// The time that is left is kept for the later models.
    TooLate,
}

/// Decides, and on [`Decision::Go`] takes the attempt's number, trial and retry budget. `jitter` is uniform in `0..1`.
pub(crate) fn decide(model: ModelState<'_>, candidate: &Candidate<'_>, now: Instant, jitter: f64) -> Decision {
    let (Ok(decision) | Err(decision)) = Checks { model, candidate, now, jitter }.decide();
    decision
}

struct Checks<'a> {
    model: ModelState<'a>,
    candidate: &'a Candidate<'a>,
    now: Instant,
    jitter: f64,
}

/// Each check gives the decision as its error, if the attempt cannot go now.
impl Checks<'_> {
    fn decide(self) -> Result<Decision, Decision> {
        self.check_time()?;
        self.check_backoff()?;
        self.check_hint()?;
        let trial = self.check_breaker()?;
        let is_free = trial.is_some() || matches!(self.candidate.purpose, Purpose::First | Purpose::Free);
        let withdraws = !is_free && self.check_retry_budget()?;
        self.check_rate_limit()?;
        if withdraws {
            self.model.retries.count_retry(self.now);
        }
        let ticket = Ticket { number: self.model.progress.start(), trial };
        self.model.breaker.begin(ticket, self.candidate.limit, self.now);
        Ok(Decision::Go(ticket))
    }

    fn check_time(&self) -> Result<(), Decision> {
        let Candidate { is_late, alternatives, latest_start, .. } = *self.candidate;
        if is_late && alternatives == Alternatives::LaterModels && self.now > latest_start {
            return Err(Decision::Skip(Skip { reason: SkipReason::TooLate, may_return: true }));
        }
        Ok(())
    }

    fn check_backoff(&self) -> Result<(), Decision> {
        let Some((until, cause)) = self.candidate.not_before.filter(|(until, _)| self.now < *until) else {
            return Ok(());
        };
        // A wait that could only end in a refusal is better spent on the next model.
        if !self.waits_when_busy() && !self.is_last_resort() {
            if self.open_breaker().is_some_and(|open| open.until > until) {
                self.check_breaker()?;
            }
            if self.candidate.purpose == Purpose::Retry {
                self.check_retry_budget()?;
            }
        }
        Err(Decision::WaitUntil(until, cause))
    }

    fn check_hint(&self) -> Result<(), Decision> {
        let Some(until) = self.model.held_until.filter(|until| self.now < *until) else { return Ok(()) };
        let Candidate { policy, purpose, alternatives, latest_start, .. } = *self.candidate;
        // Under traffic a few hinted refusals renew the hold for ever, so a call that needs this model heeds only one.
        if self.candidate.has_heeded_hint && alternatives != Alternatives::LaterModels && !self.waits_when_busy() {
            return Ok(());
        }
        let held = until - self.now;
        let waits = purpose != Purpose::Hedge
            && until <= latest_start
            && should_wait_for_hint(held, policy, alternatives == Alternatives::LaterModels);
        if !waits {
            return Err(Decision::Skip(Skip { reason: SkipReason::Held(held), may_return: false }));
        }
        // The jitter keeps the held calls from all returning at once.
        let spread = policy.backoff.min(held).min(latest_start - until);
        Err(Decision::WaitUntil(until + spread.mul_f64(self.jitter), WaitCause::Hint))
    }

    /// The kind of trial that the attempt would be, if the breaker lets it through.
    fn check_breaker(&self) -> Result<Option<Trial>, Decision> {
        let Candidate { link, alternatives, latest_start, .. } = *self.candidate;
        let Some(open) = self.model.breaker.open().filter(|_| link.breaker.enabled) else { return Ok(None) };
        let Some(until) = open.closed_to_trials_until(self.now) else { return Ok(Some(Trial::AfterCooldown)) };
        if self.open_breaker().is_none() {
            return Ok(None);
        }
        let has_early_trials = !link.breaker.cooldown_is_written && !open.reason.at_once;
        let early_trial = (self.now >= open.next_early_trial).then_some(Trial::Early);
        if has_early_trials && self.overrides_protections() {
            return Ok(early_trial);
        }
        // A caller with a substitute at hand should not be made to sit through a hang.
        let tries = self.is_last_resort() && !(alternatives == Alternatives::Substitute && open.reason.symptom.hangs());
        if has_early_trials && tries && early_trial.is_some() {
            return Ok(early_trial);
        }
        let is_cooling = self.now < open.until;
        if self.waits_when_busy() && self.now < latest_start && (!is_cooling || until <= latest_start) {
            return Err(Decision::WaitUntil(until.min(latest_start), WaitCause::Breaker));
        }
        let reason = if is_cooling { SkipReason::CoolingDown(until - self.now) } else { SkipReason::OnTrial };
        Err(self.wait_as_last_resort(Skip { reason, may_return: has_early_trials }, WaitCause::Breaker))
    }

    /// Whether the attempt is paid from the budget, if it may go.
    fn check_retry_budget(&self) -> Result<bool, Decision> {
        if self.model.retries.has_room(self.candidate.retry_budget, self.now) {
            return Ok(true);
        }
        if self.overrides_protections() {
            return Ok(false);
        }
        let again = self.now + BUDGET_POLL.mul_f64(0.5 + self.jitter);
        if self.waits_when_busy() && again <= self.candidate.latest_start {
            return Err(Decision::WaitUntil(again, WaitCause::RetryBudget));
        }
        let skip = Skip { reason: SkipReason::RetryBudget, may_return: self.has_built_in_protections() };
        Err(self.wait_as_last_resort(skip, WaitCause::RetryBudget))
    }

    fn check_rate_limit(&self) -> Result<(), Decision> {
        match self.candidate.room {
            Room::NotReserved if self.waits_when_busy() => {
                Err(Decision::Reserve { max_wait: self.candidate.latest_start - self.now })
            }
            Room::NotReserved => Err(Decision::Reserve { max_wait: Duration::ZERO }),
            Room::ReservedFrom(from) if self.now < from => Err(Decision::WaitUntil(from, WaitCause::RateLimit)),
            Room::ReservedFrom(_) | Room::Unlimited => Ok(()),
        }
    }

    /// The breaker, if it is open for a function with this candidate's timeouts.
    fn open_breaker(&self) -> Option<Open> {
        let Candidate { link, policy, .. } = self.candidate;
        let binds =
            |open: &Open| link.breaker.enabled && !open.reason.cause.spares(&link.clocks, policy.deadline.limit());
        self.model.breaker.open().filter(binds)
    }

    /// Skips the model, unless the call has nothing else and may still wait for it.
    fn wait_as_last_resort(&self, skip: Skip, cause: WaitCause) -> Decision {
        let Alternatives::None(wait) = self.candidate.alternatives else { return Decision::Skip(skip) };
        // A trial that is going well may need longer to show it, and there is no evidence against the model meanwhile.
        let waits_on = self.candidate.policy.when_busy == WhenBusy::Wait
            || self.model.breaker.open().is_some_and(|open| open.has_unrefuted_trial(wait.since));
        let left = (self.candidate.latest_start - self.now).min(if waits_on { Duration::MAX } else { wait.left });
        if !skip.may_return || left.is_zero() {
            return Decision::Skip(skip);
        }
        Decision::WaitUntil(self.now + LAST_RESORT_POLL.mul_f64(0.5 + self.jitter / 2.0).min(left), cause)
    }

    /// The built-in protections do not stop a call that has no other model while this one is seen to work.
    /// When an outage may just have begun, a call that can wait for the next trial does that instead.
    fn overrides_protections(&self) -> bool {
        let (ModelState { breaker, progress, .. }, alternatives) = (&self.model, self.candidate.alternatives);
        self.has_built_in_protections()
            && alternatives != Alternatives::LaterModels
            && breaker.is_seen_to_work(progress, self.now)
            && (alternatives == Alternatives::Substitute || !breaker.has_only_failed_since(progress))
    }

    fn has_built_in_protections(&self) -> bool {
        !self.candidate.link.breaker.cooldown_is_written && self.candidate.retry_budget.is_none()
    }

    fn is_last_resort(&self) -> bool {
        matches!(self.candidate.alternatives, Alternatives::Substitute | Alternatives::None(_))
    }

    /// `when_busy = wait`. As a last resort the call has done that waiting already.
    fn waits_when_busy(&self) -> bool {
        self.candidate.policy.when_busy == WhenBusy::Wait
            && self.candidate.purpose != Purpose::Hedge
            && !self.is_last_resort()
    }
}
