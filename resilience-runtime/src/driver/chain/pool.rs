//! A pool's turn: its members share one model's retries, and each attempt goes to the best of them.

use std::time::Duration;

use resilience_policy::{ends_the_call, is_transient};
use tokio::time::Instant;

use super::Chain;
use super::admit::Refusal;
use super::attempt::InFlight;
use super::estimate::Estimate;
use super::target::{Failed, Target, TargetId};
use crate::ErrorKind;
use crate::decide::pool::{self, Member};
use crate::driver::CallState;
use crate::observe::OPERATOR_KEY_WITHHELD;
use crate::types::{Failure, Origin, Outcome, WaitCause, lock};
use crate::wire::ModelRequest;

/// What follows a member's failure.
enum Then {
    Choose,
    ReAsk,
    /// The other members go on without it.
    DropMember,
    LeavePool,
}

/// Whether the failure comes from one deployment's account or settings, which its siblings do not share.
pub(super) fn is_members_own(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Quota | ErrorKind::ModelNotFound | ErrorKind::Auth | ErrorKind::Config)
}

impl<'a> Chain<'a> {
    /// Starts an attempt on a member of the current pool. `None` once the turn has passed to whatever follows the pool.
    pub(super) async fn next_in_pool(&mut self, call_state: &mut CallState) -> Result<Option<InFlight<'a>>, Failure> {
        let (current, turn) = (self.current(), self.selector[self.current()].link.turn);
        self.note_failed_hedges(turn);
        let mut preferred = self.member_of_last_step(call_state);
        preferred = preferred.or(self.selector[current].awaits_adapted_request().then_some(current));
        // Why the latest member dropped out. One reason that would not stop the call outweighs any that would.
        let mut reason = None;
        if let Some(failed) = self.selector[current].failed.take() {
            match self.after_failure(current, &failed) {
                Then::Choose => {}
                Then::ReAsk => preferred = Some(current),
                Then::DropMember => reason = self.drop_member(current, Some(failed.failure)),
                Then::LeavePool => {
                    self.give_up_members(turn, call_state);
                    return self.leave_pool(turn, Some(failed.failure));
                }
            }
        }
        while let Some(id) = preferred.take().or_else(|| self.choose_member(turn, |_| true)) {
            self.selector.overtake_with(id);
            match self.begin(id, call_state).await {
                Ok(attempt) => return Ok(Some(attempt)),
                Err(Refusal::SiblingIsReady) => {}
                Err(refusal) => {
                    let failure = self.report_refusal(id, refusal, call_state);
                    if failure.as_ref().is_some_and(|failure| ends_the_call(failure.kind)) {
                        return self.leave_pool(turn, failure);
                    }
                    if self.another_remains() {
                        self.report_skip(id, call_state);
                    }
                    reason = self.drop_member(id, failure);
                }
            }
        }
        let is_common = self.selector.members(turn).all(|member| member.would_stop_call);
        self.leave_pool(turn, reason.filter(|_| is_common))
    }

    /// Acts on the failure of a member that was asked as a last resort, by the same rules as in the pool's turn.
    pub(super) fn plan_last_resort_in_pool(&mut self, call_state: &mut CallState) -> Result<(), Failure> {
        let (id, turn) = (self.current(), self.selector[self.current()].link.turn);
        let then = self.selector[id].failed.take().map(|failed| (self.after_failure(id, &failed), failed.failure));
        match then {
            None | Some((Then::Choose | Then::ReAsk, _)) => self.selector[id].is_last_resort = true,
            Some((Then::DropMember, failure)) => {
                let reason = self.drop_member(id, Some(failure));
                let is_common = self.selector.members(turn).all(|it| it.would_stop_call && !it.is_last_resort);
                return reason.filter(|_| is_common).map_or(Ok(()), Err);
            }
            Some((Then::LeavePool, failure)) => {
                self.give_up_members(turn, call_state);
                if self.stops(id, &failure) {
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// The pool has had all its attempts, so the members that were passed over get none as last resorts.
    fn give_up_members(&mut self, turn: usize, call_state: &mut CallState) {
        let passed_over = self.selector.members(turn).filter(|member| member.is_last_resort);
        for id in passed_over.map(|member| member.id).collect::<Vec<_>>() {
            self.selector[id].is_last_resort = false;
            self.report_skip(id, call_state);
        }
    }

    fn leave_pool(&mut self, turn: usize, failure: Option<Failure>) -> Result<Option<InFlight<'a>>, Failure> {
        if let Some(failure) = failure.filter(|failure| self.stops(self.current(), failure)) {
            return Err(failure);
        }
        self.selector.end_turn(turn);
        self.has_hedged = false;
        Ok(None)
    }

    /// Takes a member out of this step, and hands its reason back.
    fn drop_member(&mut self, id: TargetId, reason: Option<Failure>) -> Option<Failure> {
        let would_stop_call = reason.as_ref().is_some_and(|failure| self.stops(id, failure));
        let member = &mut self.selector[id];
        (member.is_dropped, member.would_stop_call) = (true, would_stop_call);
        reason
    }

    /// A hedge that failed has used none of the retries.
    fn note_failed_hedges(&mut self, turn: usize) {
        let hedged = self.selector.later().iter().filter(|target| target.link.turn == turn && target.failed.is_some());
        for id in hedged.map(|target| target.id).collect::<Vec<_>>() {
            self.note_failure(id);
            if let Some(failed) = self.selector[id].failed.take().filter(|failed| !is_transient(failed.failure.kind)) {
                self.drop_member(id, Some(failed.failure));
            }
        }
    }

    fn note_failure(&mut self, id: TargetId) {
        let latest = self.selector.members(self.selector[id].link.turn).map(|member| member.last_failure).max();
        self.selector[id].last_failure = latest.unwrap_or_default() + 1;
    }

    fn after_failure(&mut self, id: TargetId, failed: &Failed) -> Then {
        let (kind, turn) = (failed.failure.kind, self.selector[id].link.turn);
        if self.job.is_committed_to_answer() {
            return Then::LeavePool;
        }
        if is_members_own(kind) {
            return Then::DropMember;
        }
        let retries = self.selector.members(turn).map(|member| member.link.retries).max().unwrap_or_default();
        let then = if self.plan_retry(id, failed) {
            // An empty answer leaves nothing to correct, so a sibling is as likely to do better.
            if kind == ErrorKind::InvalidOutput && !self.selector[id].answered_nothing {
                return Then::ReAsk;
            }
            Then::Choose
        } else if is_transient(kind)
            && self.selector[id].used.retries < retries
            && Instant::now() <= self.latest_start(id)
        {
            // What rules out a retry here, such as a long hint, does not bind its siblings.
            self.selector[id].used.retries += 1;
            self.selector.share_allowance(id);
            Then::DropMember
        } else {
            return Then::LeavePool;
        };
        self.note_failure(id);
        let backoff = self.selector[id].next.not_before.filter(|(_, cause)| *cause == WaitCause::Backoff);
        for sibling in self.selector.members_mut(turn) {
            // Like any retry, its attempt must keep out of the time that the fallbacks need.
            sibling.next.has_waited = true;
            // No earlier backoff outlasts this one, so that the retry goes to another member.
            if let (Some((until, WaitCause::Backoff)), Some((latest, _))) = (&mut sibling.next.not_before, backoff) {
                *until = latest.min(*until);
            }
        }
        then
    }

    /// A tool loop stays where its prompt is cached and its signed reasoning is understood, while that member is well.
    fn member_of_last_step(&self, call_state: &CallState) -> Option<TargetId> {
        let (target, last) = (&self.selector[self.current()], call_state.report.attempts.iter());
        let last = last.rev().find(|attempt| attempt.outcome == Outcome::Answered)?;
        let is_new_step = matches!(self.model_request, ModelRequest::Chat(_)) && target.encoded.is_none();
        let member = self.member(target, Instant::now());
        let is_well = member.wait.is_zero() && !member.performance.is_failing();
        (is_new_step && target.failed.is_none() && last.model == target.link.label && is_well).then_some(target.id)
    }

    /// The best of the members that are still in this step and pass `filter`.
    pub(super) fn choose_member(&self, turn: usize, filter: impl Fn(&Target<'a>) -> bool) -> Option<TargetId> {
        let now = Instant::now();
        let left = self.selector.members(turn).filter(|target| !target.is_dropped && filter(target));
        let (ids, members): (Vec<_>, Vec<_>) = left.map(|target| (target.id, self.member(target, now))).unzip();
        // A keyed call draws by its key, so that it comes back to the same member after a pause or a crash.
        let is_first = members.len() == self.selector.members(turn).count()
            && members.iter().all(|member| member.last_failure == 0);
        let keyed =
            self.identity.filter(|_| is_first).and_then(|digest| u32::from_str_radix(digest.get(..8)?, 16).ok());
        let draw = keyed.map_or_else(fastrand::f64, |number| f64::from(number) / 2_f64.powi(32));
        pool::choose(&members, now, draw).map(|index| ids[index])
    }

    /// Whether another member could start within this time.
    pub(super) fn has_ready_sibling(&self, id: TargetId, within: Duration) -> bool {
        let (now, mut members) = (Instant::now(), self.selector.members(self.selector[id].link.turn));
        members.any(|target| target.id != id && !target.is_dropped && self.member(target, now).wait <= within)
    }

    fn member(&self, target: &Target<'a>, now: Instant) -> Member {
        let (weight, last_failure) = (target.link.member.as_ref().map_or(1, |it| it.weight), target.last_failure);
        let route = match target.route {
            Ok(route) => route,
            // One that is not set up is drawn like any other, so that it is reported. One that a tenant may not use is no mistake.
            Err(failure) => {
                let is_withheld = failure.code.as_deref() == Some(OPERATOR_KEY_WITHHELD);
                let wait = if is_withheld { Duration::MAX } else { Duration::ZERO };
                return Member { weight, wait, last_failure, performance: Default::default() };
            }
        };
        let for_room = route.limiter.as_ref().map_or(Duration::ZERO, |limiter| {
            let estimate = limiter.rate.tokens.map(|_| Estimate::of(self.model_request, &target.corrections, self.job));
            limiter.wait(estimate.map_or(0, |estimate| estimate.input + estimate.output), now)
        });
        let backoff = target.next.not_before.map_or(Duration::ZERO, |(until, _)| until - now);
        let wait = route.health.wait(target.link.breaker, now).max(for_room).max(backoff);
        let wait = wait.max(route.health.pacer.wait(now).unwrap_or_default());
        Member { weight, wait, last_failure, performance: *lock(&route.health.performance) }
    }
}

/// Lowers a member's share, if the failure is one that a sibling might not have had.
pub(super) fn count_failure(target: &Target<'_>, failure: &Failure, had_token: bool) {
    let is_useless = matches!(failure.kind, ErrorKind::InvalidOutput | ErrorKind::ContentFilter);
    let counts = (is_transient(failure.kind) || is_members_own(failure.kind) || is_useless)
        && matches!(failure.origin, Origin::Request | Origin::Account | Origin::BrokenConnection);
    if let Some(route) = target.route.ok().filter(|_| counts && target.link.member.is_some()) {
        lock(&route.health.performance).fail(had_token);
    }
}
