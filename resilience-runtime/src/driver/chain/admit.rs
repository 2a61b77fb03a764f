//! Carries out the decision of `decide::admission`: it reserves, sleeps, and asks again.

use std::time::Duration;

use resilience_policy::rounded_time;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Chain;
use super::estimate::Estimate;
use super::target::TargetId;
use crate::ErrorKind;
use crate::client::Route;
use crate::decide::admission::{Alternatives, Candidate, Decision, Purpose, Room, Skip, SkipReason};
use crate::driver::CallState;
use crate::guard::{Limiter, Permit, Reservation};
use crate::types::{Failure, WaitCause};

/// How often a call that waits for one member of a pool looks at the others.
const SIBLING_POLL: Duration = Duration::from_millis(250);

/// Everything that an attempt holds while it runs.
pub(super) struct Permits {
    pub(super) breaker: Permit,
    pub(super) rate: Option<Reservation>,
}

pub(super) enum Admission {
    Granted(Permits),
    WaitUntil(Instant, WaitCause),
}

/// Why an attempt was not sent.
pub(super) enum Refusal {
    Skipped(Skip),
    /// The model is not set up, or has no room under its rate limit.
    Unavailable(Failure),
    /// The model can never take this request, which never stops the call.
    Unsupported(Failure),
    OutOfTime(Failure),
    /// Another member of its pool can start sooner.
    SiblingIsReady,
}

impl Chain<'_> {
    /// The usual case, which needs no lock and no wait.
    pub(super) fn admit_at_once(&self, id: TargetId, route: &Route) -> Option<Permits> {
        let target = &self.selector[id];
        if target.next.purpose != Purpose::First
            || route.limiter.is_some()
            || self.is_late
            || target.link.member.is_some()
        {
            return None;
        }
        Some(Permits { breaker: route.health.permit_if_clear(target.link.breaker)?, rate: None })
    }

    /// Waits until the attempt may go, for as long as admission says to.
    pub(super) async fn admit(
        &mut self,
        id: TargetId,
        route: &Route,
        call_state: &mut CallState,
    ) -> Result<Permits, Refusal> {
        let is_hedge = self.selector[id].next.purpose == Purpose::Hedge;
        let alternatives =
            if is_hedge || self.another_remains() { Alternatives::LaterModels } else { Alternatives::NoLaterModel };
        let model = Some(self.selector[id].link.label.as_str());
        let is_member = self.selector[id].link.member.is_some();
        loop {
            let breaker_changed = route.health.changed.notified();
            match self.try_admit(id, route, alternatives).await? {
                Admission::Granted(permits) => return Ok(permits),
                Admission::WaitUntil(until, cause) if is_member && cause != WaitCause::RateLimit => {
                    call_state.wait(cause, model, sleep_until(until.min(Instant::now() + SIBLING_POLL))).await;
                    if Instant::now() < until && self.has_ready_sibling(id) {
                        return Err(Refusal::SiblingIsReady);
                    }
                }
                Admission::WaitUntil(until, WaitCause::Breaker) => {
                    _ = call_state.wait(WaitCause::Breaker, model, timeout_at(until, breaker_changed)).await;
                }
                Admission::WaitUntil(until, cause) => call_state.wait(cause, model, sleep_until(until)).await,
            }
        }
    }

    /// Asks once, without sleeping.
    pub(super) async fn try_admit(
        &mut self,
        id: TargetId,
        route: &Route,
        alternatives: Alternatives,
    ) -> Result<Admission, Refusal> {
        loop {
            let decision = route.health.decide(&self.candidate(id, route, alternatives), Instant::now());
            let target = &mut self.selector[id];
            // Room that is kept through any other wait would let all the waiting calls go at once afterwards.
            let reservation = target.next.reservation.take();
            match decision {
                Decision::Go(ticket) => {
                    let mut breaker = route.health.permit(ticket, target.link.breaker);
                    let confirming = self.job.in_time("asking the shared store", breaker.is_confirmed());
                    if confirming.await.map_err(Refusal::OutOfTime)? {
                        if target.link.member.is_some() {
                            breaker.time_first_token(Instant::now());
                        }
                        return Ok(Admission::Granted(Permits { breaker, rate: reservation.map(|(room, _)| room) }));
                    }
                }
                Decision::WaitUntil(until, cause) => {
                    target.next.reservation = reservation.filter(|_| cause == WaitCause::RateLimit);
                    target.next.has_waited = true;
                    if cause == WaitCause::Hint {
                        (target.next.not_before, target.next.has_heeded_hint) = (Some((until, cause)), true);
                    }
                    return Ok(Admission::WaitUntil(until, cause));
                }
                Decision::Reserve { max_wait } => {
                    if let Some(limiter) = &route.limiter {
                        self.selector[id].next.reservation = Some(self.reserve(id, limiter, max_wait).await?);
                    }
                }
                Decision::Skip(skip) => return Err(Refusal::Skipped(skip)),
            }
        }
    }

    fn candidate(&self, id: TargetId, route: &Route, alternatives: Alternatives) -> Candidate<'_> {
        let target = &self.selector[id];
        Candidate {
            policy: self.job.policy(),
            link: target.link,
            retry_budget: self.job.plan.config.retry_budget,
            purpose: target.next.purpose,
            alternatives,
            not_before: target.next.not_before,
            has_heeded_hint: target.next.has_heeded_hint,
            is_late: self.is_late && target.next.purpose == Purpose::First && !target.next.has_waited,
            latest_start: self.latest_start(id),
            limit: self.job.deadline.limit(),
            room: match (&route.limiter, &target.next.reservation) {
                (None, _) => Room::Unlimited,
                (Some(_), None) => Room::NotReserved,
                (Some(_), Some((_, from))) => Room::ReservedFrom(*from),
            },
        }
    }

    /// Room for one request, and from when it may be used.
    async fn reserve(
        &self,
        id: TargetId,
        limiter: &std::sync::Arc<Limiter>,
        max_wait: Duration,
    ) -> Result<(Reservation, Instant), Refusal> {
        let Estimate { input, output } = Estimate::of(self.model_request, &self.selector[id].corrections, self.job);
        let limit = limiter.rate.tokens.map_or(u64::MAX, u64::from);
        let least = input + self.job.policy().parameters.max_tokens.map_or(0, |_| output);
        if least > limit {
            let message = format!("the request needs about {least} tokens, and `tokens_per_minute` is {limit}");
            return Err(Refusal::Unsupported(Failure::new(ErrorKind::ContextLength, message)));
        }
        let reserving = limiter.reserve((input + output).min(limit), max_wait);
        match self.job.in_time("asking the shared store", reserving).await.map_err(Refusal::OutOfTime)? {
            Ok((reservation, wait)) => Ok((reservation, Instant::now() + wait)),
            Err(wait) => {
                let message = format!("its configured rate limit has no room for another {}", rounded_time(wait));
                Err(Refusal::Unavailable(Failure { hint: Some(wait), ..Failure::new(ErrorKind::RateLimited, message) }))
            }
        }
    }
}

/// A skip in words. A spent retry budget has none of its own: it is a remark on the failure that was not retried.
pub(super) fn explain(reason: SkipReason) -> Option<Failure> {
    Some(match reason {
        SkipReason::Held(left) => {
            let message = format!("the provider has asked for a pause, of which {} is left", rounded_time(left));
            Failure { hint: Some(left), ..Failure::new(ErrorKind::RateLimited, message) }
        }
        SkipReason::CoolingDown(left) => Failure::new(
            ErrorKind::BreakerOpen,
            format!("its circuit breaker is open for another {}", rounded_time(left)),
        ),
        SkipReason::OnTrial => {
            Failure::new(ErrorKind::BreakerOpen, "its circuit breaker is open, and another call is making the trial")
        }
        SkipReason::TooLate => Failure::new(ErrorKind::Timeout, "the rest of the `deadline` is kept for the fallbacks"),
        SkipReason::RetryBudget => return None,
    })
}
