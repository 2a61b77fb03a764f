//! One step of a call: each model in turn, with its retries and re-asks, until one replies.

mod adapt;
mod admit;
mod attempt;
mod begin;
mod budget;
mod estimate;
mod hedge;
mod intercept;
mod intercepted;
mod last_resort;
mod permits;
mod pool;
mod selector;
mod target;
#[cfg(all(test, feature = "testing"))]
mod tests;

use tokio::time::Instant;

use self::admit::Refusal;
use self::attempt::InFlight;
pub(crate) use self::intercepted::keeping_interceptor_depth;
use self::selector::Selector;
pub(super) use self::target::TargetId;
use self::target::{Failed, NextAttempt};
use super::{CallState, Job};
use crate::ErrorKind;
use crate::backend::Secrets;
use crate::decide::admission::{LastResortWait, Purpose};
use crate::decide::deadline::Bound;
use crate::decide::next::{self, Next, RetryContext};
use crate::decide::reserve;
use crate::output::ValidationError;
use crate::types::{Failure, Message, Origin, WaitCause};
use crate::wire::{ModelRequest, Reply};

pub(super) struct Chain<'a> {
    job: &'a Job,
    model_request: ModelRequest<'a>,
    /// The journal's identity, from which the `Idempotency-Key` header derives.
    identity: Option<&'a str>,
    selector: Selector<'a>,
    /// The step began so late, after a queue or earlier steps, that its first attempts could eat the fallbacks' time.
    is_late: bool,
    /// The current model's turn has had its hedge.
    has_hedged: bool,
    /// Set once the step has turned to its last resorts.
    last_resort_wait: Option<LastResortWait>,
    /// The index in the report of the attempt that gave the latest reply.
    replied: usize,
    /// The credentials of that attempt.
    secrets: Secrets<'a>,
}

impl<'a> Chain<'a> {
    /// Starts at the model `first`, and comes round to those before it last.
    pub(super) fn new(
        job: &'a Job,
        model_request: ModelRequest<'a>,
        identity: Option<&'a str>,
        first: TargetId,
        call_state: &mut CallState,
    ) -> Self {
        call_state.begin_step();
        let selector = Selector::new(&job.plan, first);
        let is_late = !selector.later().is_empty() && {
            let (now, deadline) = (Instant::now(), &job.deadline);
            deadline.spent(now) >= reserve::least_useful(&selector[first].link.clocks, deadline)
        };
        Self {
            job,
            model_request,
            identity,
            selector,
            is_late,
            has_hedged: false,
            last_resort_wait: None,
            replied: 0,
            secrets: Secrets::default(),
        }
    }

    /// The model whose turn it is.
    pub(super) fn current(&self) -> TargetId {
        self.selector.current()
    }

    pub(super) async fn next_reply(&mut self, call_state: &mut CallState) -> Result<Reply, Failure> {
        loop {
            let mut attempt = self.next_attempt(call_state).await?;
            if let Some(after) = self.job.policy().hedge_after.filter(|_| !self.has_hedged && self.can_hedge()) {
                let Some(winner) = Box::pin(self.race(attempt, after, call_state)).await else { continue };
                attempt = winner;
            }
            attempt.read_to_end().await;
            let reply = self.conclude(attempt, call_state);
            if let Some(payer) = &self.job.payer {
                Box::pin(self.settle(payer)).await;
            }
            if let Some(reply) = reply {
                return Ok(reply);
            }
        }
    }

    /// Turns down the latest reply. The next comes from a re-ask, or from the next model.
    pub(super) fn refuse(&mut self, mut output: String, invalid: &ValidationError, call_state: &mut CallState) {
        let id = self.current();
        let target = &mut self.selector[id];
        target.answered_nothing = output.trim().is_empty();
        if !target.answered_nothing {
            target.corrections.push(Message::assistant(output.clone()));
        }
        target.corrections.push(Message::user(invalid.re_ask(self.job.schema.is_some())));
        target.encoded = None;
        let mut summary = invalid.summary();
        self.secrets.redact(&mut summary);
        self.secrets.redact(&mut output);
        call_state.output = Some(output);
        self.fail_reply(Failure::new(ErrorKind::InvalidOutput, summary), call_state);
    }

    pub(super) fn fail_reply(&mut self, failure: Failure, call_state: &mut CallState) {
        let id = self.current();
        let target = &mut self.selector[id];
        call_state.fail(self.job, self.replied, &failure, target.is_fallback());
        pool::count_failure(target, &failure, true);
        target.failed = Some(Box::new(Failed { failure, started_cooldown: false, broke_with_others: false }));
    }

    /// Starts an attempt on the current model or, when its turn is over, on the next that admits one.
    async fn next_attempt(&mut self, call_state: &mut CallState) -> Result<InFlight<'a>, Failure> {
        loop {
            let id = self.current();
            let target = &mut self.selector[id];
            let (is_member, failed) = (target.link.member.is_some(), target.failed.take());
            if is_member {
                self.selector[id].failed = failed;
                if self.selector.is_exhausted() {
                    self.plan_last_resort_in_pool(call_state)?;
                    return Box::pin(self.last_resort(call_state)).await;
                }
                match Box::pin(self.next_in_pool(call_state)).await? {
                    Some(attempt) => return Ok(attempt),
                    None if self.selector.is_exhausted() => return Box::pin(self.last_resort(call_state)).await,
                    None => continue,
                }
            }
            let goes_on = failed.as_deref().is_none_or(|failed| self.plan_retry(id, failed));
            let mut refusal = None;
            if goes_on && self.selector.is_exhausted() {
                self.selector[id].is_last_resort = true;
            } else if goes_on {
                match self.begin(id, call_state).await {
                    Ok(attempt) => return Ok(attempt),
                    Err(refused) => refusal = self.report_refusal(id, refused, call_state),
                }
            }
            let failure = failed.filter(|_| !(goes_on && self.selector.is_exhausted())).map(|failed| failed.failure);
            if let Some(failure) = [refusal, failure].into_iter().flatten().find(|failure| self.stops(id, failure)) {
                self.report_skip(id, call_state);
                return Err(failure);
            }
            if !self.selector.later().is_empty() {
                self.report_skip(id, call_state);
            }
            self.selector.advance();
            self.has_hedged = false;
            if self.selector.is_exhausted() {
                return Box::pin(self.last_resort(call_state)).await;
            }
        }
    }

    /// Sets up a retry or a re-ask on the same model, and says whether the policy and the time allow one.
    fn plan_retry(&mut self, id: TargetId, failed: &Failed) -> bool {
        if self.job.is_committed_to_answer() {
            return false;
        }
        let now = Instant::now();
        let context = RetryContext {
            used: self.selector[id].used,
            started_cooldown: failed.started_cooldown,
            broke_with_others: failed.broke_with_others,
            another_remains: self.another_remains(),
            longest_wait: self.latest_start(id).checked_duration_since(now),
        };
        let target = &mut self.selector[id];
        match next::after(&failed.failure, self.job.policy(), target.link, context, fastrand::f64()) {
            Next::Leave => return false,
            Next::Resend => {
                target.used.resent = true;
                target.next = NextAttempt::new(Purpose::Free);
            }
            Next::ReAsk => {
                target.used.repairs += 1;
                target.next = NextAttempt::new(Purpose::Free);
            }
            Next::Retry { wait, cause, counts, purpose } => {
                target.used.retries += u32::from(counts);
                target.used.throttled += u32::from(failed.failure.origin == Origin::Throttled);
                target.next = NextAttempt {
                    not_before: Some((now + wait, cause)),
                    has_heeded_hint: cause == WaitCause::Hint,
                    ..NextAttempt::new(purpose)
                };
            }
        }
        self.selector.share_allowance(id);
        true
    }

    /// Records that an attempt was not sent. Returns the failure, if it is of a sort that may stop the call.
    fn report_refusal(&mut self, id: TargetId, refusal: Refusal, call_state: &mut CallState) -> Option<Failure> {
        let target = &mut self.selector[id];
        match refusal {
            Refusal::Skipped(skip) => {
                (target.is_last_resort, target.unreported_skip) = (skip.may_return, Some(skip.reason));
                if !skip.may_return {
                    self.report_skip(id, call_state);
                }
                admit::explain(skip.reason)
            }
            Refusal::Unavailable(failure) => {
                call_state.skip(self.job, &target.link.label, &failure, target.is_spare(&failure));
                Some(failure)
            }
            Refusal::Unsupported(failure) => {
                call_state.skip(self.job, &target.link.label, &failure, false);
                None
            }
            Refusal::EndsCall(failure) => Some(failure),
            Refusal::SiblingIsReady => None,
        }
    }

    /// A last resort's skip enters the report only once the call has moved on from it or given it up.
    fn report_skip(&mut self, id: TargetId, call_state: &mut CallState) {
        let target = &mut self.selector[id];
        match target.unreported_skip.take().map(admit::explain) {
            Some(Some(failure)) => call_state.skip(self.job, &target.link.label, &failure, target.is_fallback()),
            Some(None) => call_state.remark(&target.link.label, "not retried: the retry budget is spent"),
            None => {}
        }
    }

    /// Ends an attempt that is over. Its failure stays with its target until the chain decides what to do about it.
    fn conclude(&mut self, attempt: InFlight<'a>, call_state: &mut CallState) -> Option<Reply> {
        let (slot, id) = (attempt.slot, attempt.target);
        let secrets = attempt.secrets();
        let result = attempt.conclude(call_state);
        if self.adapt(id, slot, result.as_ref().err().map(|failed| &failed.failure), call_state) {
            return None;
        }
        let target = &mut self.selector[id];
        match result {
            Ok(reply) => {
                (self.replied, self.secrets) = (slot, secrets);
                return Some(reply);
            }
            Err(failed) => {
                call_state.fail(self.job, slot, &failed.failure, target.is_spare(&failed.failure));
                let had_token = call_state.report.attempts.get(slot).is_some_and(|it| it.first_token.is_some());
                pool::count_failure(target, &failed.failure, had_token);
                target.failed = Some(failed);
            }
        }
        None
    }

    /// Whether leaving this model for this reason ends the call.
    fn stops(&self, id: TargetId, failure: &Failure) -> bool {
        next::stops(failure.kind, self.job.policy(), self.selector[id].is_fallback())
            || self.job.is_committed_to_answer()
    }

    /// Whether a later model could be asked. One that is not set up gets its turn only to say so.
    fn another_remains(&self) -> bool {
        self.selector.later_turns().next().is_some()
    }

    /// The moment from which the rest of the deadline is reserved for the later models.
    fn reserve_begins(&self) -> Bound {
        reserve::begins(self.selector.later_turns().map(|target| &target.link.clocks), &self.job.deadline)
    }

    /// The last moment at which a retry, a re-ask or an attempt that has waited is worth starting.
    fn latest_start(&self, id: TargetId) -> Instant {
        self.reserve_begins().at - reserve::least_useful(&self.selector[id].link.clocks, &self.job.deadline)
    }
}
