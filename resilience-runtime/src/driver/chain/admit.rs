//! Carries out the decision of `decide::admission`: it reserves, sleeps, and asks again.

use std::time::Duration;

use resilience_policy::{WhenBusy, rounded_time};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Chain;
use super::budget::Funding;
use super::estimate::Estimate;
pub(super) use super::permits::Permits;
use super::target::TargetId;
use crate::ErrorKind;
use crate::client::Route;
use crate::decide::admission::{Alternatives, Candidate, Decision, Purpose, Room, Skip, SkipReason};
use crate::driver::CallState;
use crate::guard::{Limiter, PacedRequest, Reservation};
use crate::types::{Failure, WaitCause};

/// How often a call that waits for one member of a pool looks at the others.
const SIBLING_POLL: Duration = Duration::from_millis(250);

pub(super) enum Admission {
    Granted(Permits),
    WaitUntil(Instant, WaitCause),
}

/// Why an attempt was not sent.
pub(super) enum Refusal {
    Skipped(Skip),
    /// The model is not set up, or there is no room under its rate limit or the budget.
    Unavailable(Failure),
    /// The model can never take this request, which never stops the call.
    Unsupported(Failure),
    /// The deadline has passed, or an interceptor has ended the call.
    EndsCall(Failure),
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
        if self.job.payer.is_some() || self.is_patient() {
            return None;
        }
        Some(Permits {
            breaker: route.health.permit_if_clear(target.link.breaker)?,
            rate: None,
            pace: None,
            money: None,
        })
    }

    fn is_patient(&self) -> bool {
        self.job.policy().when_busy == WhenBusy::Wait
    }

    /// Queues under a limit that has been learned, unless the attempt must first wait for something else.
    async fn keep_pace(&mut self, id: TargetId, route: &Route, call_state: &mut CallState) -> Result<(), Refusal> {
        let (now, target) = (Instant::now(), &self.selector[id]);
        let is_due = target.next.not_before.is_none_or(|(until, _)| until <= now) && target.next.reservation.is_none();
        let Some(wait) = route.health.pacer.wait(now).filter(|_| is_due && !route.health.is_held(now)) else {
            return Ok(());
        };
        if wait.is_zero() {
            route.health.pacer.wait_turn().await;
            return Ok(());
        }
        let queued = timeout_at(self.latest_start(id), async {
            tokio::select! {
                biased;
                _ = route.health.pacer.wait_turn() => Ok(()),
                () = self.until_sibling_is_ready(id, route), if target.link.member.is_some() => Err(Refusal::SiblingIsReady),
            }
        });
        let queued = call_state.wait(WaitCause::RateLimit, Some(&target.link.label), queued).await;
        let is_late = queued.is_err();
        self.selector[id].next.has_waited = true;
        queued.unwrap_or(Ok(()))?;
        self.selector[id].next.has_queued = true;
        // The limit is only our estimate, so a call with nowhere else to go makes its attempt.
        if is_late && self.another_remains() {
            let message = "the rate limit that its refusals have shown left no room in time";
            return Err(Refusal::Unavailable(Failure::new(ErrorKind::RateLimited, message)));
        }
        Ok(())
    }

    /// Calls join a member's queue before its rate is known, and must not stay there while a sibling runs out of work.
    async fn until_sibling_is_ready(&self, id: TargetId, route: &Route) {
        let queue = || route.health.pacer.wait(Instant::now()).unwrap_or_default();
        loop {
            // The longer the queue, the less often each of its calls looks.
            sleep(SIBLING_POLL.max(queue() / 50).mul_f64(0.5 + fastrand::f64())).await;
            if queue() > SIBLING_POLL * 2 && self.has_ready_sibling(id, SIBLING_POLL) {
                return;
            }
        }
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
            if self.is_patient() && !is_hedge {
                self.keep_pace(id, route, call_state).await?;
            }
            let breaker_changed = route.health.changed.notified();
            match self.try_admit(id, route, alternatives).await? {
                Admission::Granted(permits) => return Ok(permits),
                Admission::WaitUntil(until, cause)
                    if is_member && !matches!(cause, WaitCause::RateLimit | WaitCause::Budget) =>
                {
                    call_state.wait(cause, model, sleep_until(until.min(Instant::now() + SIBLING_POLL))).await;
                    if Instant::now() < until && self.has_ready_sibling(id, Duration::ZERO) {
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
                    let breaker = route.health.permit(ticket, target.link.breaker);
                    let confirming = self.job.in_time("asking the shared store", breaker.is_confirmed());
                    if confirming.await.map_err(Refusal::EndsCall)? {
                        let rate = reservation.map(|(room, _)| room);
                        return self.grant(id, route, Permits { breaker, rate, pace: None, money: None }).await;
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

    /// Money comes last, so that none is held through a wait.
    async fn grant(&mut self, id: TargetId, route: &Route, mut permits: Permits) -> Result<Admission, Refusal> {
        if let Some(payer) = &self.job.payer {
            match self.fund(id, payer).await? {
                Funding::Held(hold) => permits.money = hold,
                Funding::AskAgainAt(until) => {
                    let next = &mut self.selector[id].next;
                    next.has_waited = true;
                    // It has drawn on the retry budget already.
                    if next.purpose == Purpose::Retry {
                        next.purpose = Purpose::Free;
                    }
                    return Ok(Admission::WaitUntil(until, WaitCause::Budget));
                }
            }
        }
        let (now, target) = (Instant::now(), &self.selector[id]);
        if target.link.member.is_some() {
            permits.breaker.time_first_token(now);
        }
        permits.pace =
            self.is_patient().then(|| Box::new(PacedRequest::new(&route.health.pacer, target.next.has_queued, now)));
        Ok(Admission::Granted(permits))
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
        match self.job.in_time("asking the shared store", reserving).await.map_err(Refusal::EndsCall)? {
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
