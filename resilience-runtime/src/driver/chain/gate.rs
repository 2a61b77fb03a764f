//! What stands before every attempt: a provider's hint, the breaker, the rate limit and the retry budget.

use std::time::Duration;

use resilience_policy::{Link, WhenBusy};
use tokio::time::{Instant, sleep, timeout_at};

use super::lane::Estimate;
use crate::ErrorKind;
use crate::client::Route;
use crate::decide::breaker::Refusal;
use crate::decide::next::sits_out;
use crate::driver::{Job, Log};
use crate::guard::{Pass, Reservation};
use crate::types::{Failure, WaitCause};

/// How often a patient call looks at the retry budget, which other calls' first attempts refill at any time.
const BUDGET_POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    First,
    Retry,
    Hedge,
    /// A re-ask, or a retry that a hint or a cooldown has paced. It takes nothing from the retry budget.
    Free,
}

pub(super) struct Admission {
    pub(super) pass: Pass,
    pub(super) reservation: Option<Reservation>,
    pub(super) waited: bool,
}

pub(super) enum Refused {
    Skip(Failure),
    /// The model can never take this request.
    Unable(Failure),
    NoBudget,
    Late(Failure),
}

/// The usual case, which needs no lock and no wait.
pub(super) fn admit_at_once(link: &Link, route: &Route, purpose: Purpose) -> Option<Admission> {
    if purpose != Purpose::First || route.limiter.is_some() {
        return None;
    }
    Some(Admission { pass: route.health.pass_if_calm(link)?, reservation: None, waited: false })
}

/// The refusal that a retry would meet after `wait`, if that is plain already.
pub(super) fn foresee(job: &Job, link: &Link, route: &Route, purpose: Purpose, wait: Duration) -> Option<Refused> {
    if job.policy().when_busy == WhenBusy::Wait {
        return None;
    }
    let now = Instant::now();
    if let Some(refusal @ Refusal::CoolingUntil(until)) = route.health.refusal(link)
        && until > now + wait
    {
        return Some(breaker_open(refusal));
    }
    let budget = job.client.shared.config.retry_budget.unwrap_or_default();
    (purpose == Purpose::Retry && !route.health.budget.has_room(budget, now)).then_some(Refused::NoBudget)
}

pub(super) struct Gate<'a> {
    pub(super) job: &'a Job,
    pub(super) link: &'a Link,
    pub(super) route: &'a Route,
    pub(super) purpose: Purpose,
    pub(super) tokens: Estimate,
    pub(super) another_remains: bool,
    /// No wait may end later.
    pub(super) latest_start: Instant,
}

impl Gate<'_> {
    /// Any wait starts the checks again, since what was true before it may no longer be.
    pub(super) async fn admit(self, log: &mut Log) -> Result<Admission, Refused> {
        let (health, model) = (&self.route.health, Some(self.link.label.as_str()));
        let mut reservation = None;
        let mut waited = false;
        loop {
            let (cause, wait) = 'checks: {
                if let Some(held) = health.held_for() {
                    break 'checks (WaitCause::Hint, self.sit_out(held)?);
                }
                let changed = health.changed.notified();
                let pass = match self.in_time(health.admit(self.link, self.job.deadline.at())).await? {
                    Ok(pass) => pass,
                    Err(refusal) => {
                        _ = log.wait(WaitCause::Breaker, model, timeout_at(self.next_chance(refusal)?, changed)).await;
                        break 'checks (WaitCause::Breaker, Duration::ZERO);
                    }
                };
                if reservation.is_none()
                    && let Some((reserved, wait)) = self.reserve().await?
                {
                    reservation = Some(reserved);
                    if !wait.is_zero() {
                        break 'checks (WaitCause::RateLimit, wait);
                    }
                }
                if pass.is_trial() || self.withdraw_from_budget() {
                    return Ok(Admission { pass, reservation, waited });
                }
                let wait = BUDGET_POLL.mul_f64(0.5 + fastrand::f64());
                if wait > self.patience() {
                    return Err(Refused::NoBudget);
                }
                (WaitCause::RetryBudget, wait)
            };
            if !wait.is_zero() {
                log.wait(cause, model, sleep(wait)).await;
            }
            waited = true;
        }
    }

    /// How long this attempt may wait for room.
    fn patience(&self) -> Duration {
        let waits = self.job.policy().when_busy == WhenBusy::Wait && self.purpose != Purpose::Hedge;
        if waits { self.latest_start - Instant::now() } else { Duration::ZERO }
    }

    /// How long to wait for a hint that another call was given. The jitter keeps the held calls from returning at once.
    fn sit_out(&self, held: Duration) -> Result<Duration, Refused> {
        let (policy, most) = (self.job.policy(), self.latest_start - Instant::now());
        if self.purpose == Purpose::Hedge || held > most || !sits_out(held, policy, self.another_remains) {
            let message = format!("the provider has asked for a pause, of which {held:.1?} is left");
            return Err(Refused::Skip(Failure { hint: Some(held), ..Failure::new(ErrorKind::RateLimited, message) }));
        }
        Ok(held + policy.backoff.min(held).min(most - held).mul_f64(fastrand::f64()))
    }

    /// When to ask the breaker again, if it does not change before.
    fn next_chance(&self, refusal: Refusal) -> Result<Instant, Refused> {
        match refusal {
            _ if self.patience().is_zero() => Err(breaker_open(refusal)),
            Refusal::CoolingUntil(until) if until > self.latest_start => Err(breaker_open(refusal)),
            Refusal::CoolingUntil(until) | Refusal::TrialUntil(until) => Ok(until.min(self.latest_start)),
        }
    }

    async fn reserve(&self) -> Result<Option<(Reservation, Duration)>, Refused> {
        let Some(limiter) = &self.route.limiter else { return Ok(None) };
        let Estimate { input, output } = self.tokens;
        let limit = limiter.rate.tokens.map_or(u64::MAX, u64::from);
        let least = input + self.job.policy().max_tokens.map_or(0, |_| output);
        if least > limit {
            let message = format!("the request needs about {least} tokens, and `tokens_per_minute` is {limit}");
            return Err(Refused::Unable(Failure::new(ErrorKind::ContextLength, message)));
        }
        self.in_time(limiter.reserve((input + output).min(limit), self.patience())).await?.map(Some).map_err(|wait| {
            let message = format!("its configured rate limit has no room for another {wait:.1?}");
            Refused::Skip(Failure { hint: Some(wait), ..Failure::new(ErrorKind::RateLimited, message) })
        })
    }

    fn withdraw_from_budget(&self) -> bool {
        let settings = self.job.client.shared.config.retry_budget.unwrap_or_default();
        matches!(self.purpose, Purpose::First | Purpose::Free)
            || self.route.health.budget.withdraw(settings, Instant::now())
    }

    async fn in_time<T>(&self, asking: impl Future<Output = T>) -> Result<T, Refused> {
        self.job.in_time("asking the shared store", asking).await.map_err(Refused::Late)
    }
}

fn breaker_open(refusal: Refusal) -> Refused {
    let message = match refusal {
        Refusal::CoolingUntil(until) => {
            format!("its circuit breaker is open for another {:.1?}", until - Instant::now())
        }
        Refusal::TrialUntil(_) => "its circuit breaker is open, and another call is making the trial".to_owned(),
    };
    Refused::Skip(Failure::new(ErrorKind::BreakerOpen, message))
}
