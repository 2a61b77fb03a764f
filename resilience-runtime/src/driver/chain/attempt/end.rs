//! The one end of an attempt. However it goes, and also when it is dropped, one outcome reaches the breaker, the rate
//! limit, telemetry and the interceptors.

use resilience_policy::is_transient;
use tokio::time::Instant;

use super::{Ending, InFlight, State, stop};
use crate::ErrorKind;
use crate::decide::breaker::{Recorded, Verdict};
use crate::decide::cost;
use crate::decide::progress::Progress;
use crate::decide::timers::Alarm;
use crate::driver::CallState;
use crate::driver::chain::estimate::Estimate;
use crate::driver::chain::target::Failed;
use crate::interceptor::Response;
use crate::types::{Attempt, Clock, Failure, Outcome, Part, Secret, Usage};
use crate::wire::{ModelRequest, Reply, Stop};

impl InFlight<'_> {
    /// Ends an attempt whose reply has been read.
    pub(in crate::driver::chain) fn conclude(mut self, call_state: &mut CallState) -> Result<Reply, Box<Failed>> {
        let state = &mut *self.state;
        let Ending { mut result, at, alarm, .. } =
            state.ending.take().unwrap_or_else(|| Ending::now(Err(Failure::server("no reply"))));
        state.job.deadline.extend(state.timers.time_at_work(at));
        if state.permits.pace.is_some() {
            let (tokens, allowances) = state.incoming.allowances();
            state.permits.learn_limit(&mut result, tokens, allowances, at);
        }
        if let Ok(reply) = &mut result {
            state.tidy(reply);
        }
        let unusable = result.as_ref().ok().and_then(|reply| state.why_unusable(reply));
        let verdict = unusable.as_ref().or(result.as_ref().err()).map(|failure| state.verdict(failure, alarm, at));
        let entry = call_state.report.attempts.get_mut(self.slot);
        let recorded = state.end(Some(&result), verdict.unwrap_or(Verdict::Success), at, entry);
        let mut failure = match (result, unusable) {
            (Ok(reply), None) => {
                state.show(Some(&reply));
                if let Some(sink) = state.job.sink.as_ref().filter(|_| state.asks_for_tools(&reply)) {
                    sink.end_turn();
                }
                return Ok(reply);
            }
            (Ok(Reply { mut text, .. }), Some(failure)) => {
                state.incoming.secrets().redact(&mut text);
                call_state.output = Some(text);
                failure
            }
            (Err(failure), _) => failure,
        };
        let secrets = state.incoming.secrets();
        secrets.redact(&mut failure.message);
        state.redact_signed_urls(&mut failure.message);
        failure.code = failure.code.map(|code| {
            let mut code = code.into_string();
            secrets.redact(&mut code);
            code.into()
        });
        if let Some(hint) = failure.hint.filter(|_| is_transient(failure.kind))
            && !state.permits.paces_instead_of(hint, failure.origin)
        {
            state.route.health.hold(hint.min(state.link.breaker.cooldown));
        }
        // A retry that a cooldown paces may go uncounted. A trial without a verdict starts no cooldown.
        let started_cooldown = recorded.ends_trial && matches!(verdict, Some(Verdict::Failure(_)));
        Err(Box::new(Failed { failure, started_cooldown, broke_with_others: recorded.broke_with_others }))
    }

    /// Hangs up on the loser of a race, which gives no verdict.
    pub(in crate::driver::chain) fn abandon(mut self, call_state: &mut CallState) {
        self.state.end(None, Verdict::Nothing, Instant::now(), call_state.report.attempts.get_mut(self.slot));
    }
}

impl Drop for State<'_> {
    /// The caller has gone.
    fn drop(&mut self) {
        if !self.has_ended {
            let mut attempt = Attempt::default();
            self.end(None, Verdict::Nothing, Instant::now(), Some(&mut attempt));
            self.job.dropped_attempts.add(self.slot, attempt);
        }
    }
}

impl State<'_> {
    /// `result` is `None` if we hung up. `entry` is the attempt's place in the report, if that is still being kept.
    fn end(
        &mut self,
        result: Option<&Result<Reply, Failure>>,
        verdict: Verdict,
        now: Instant,
        entry: Option<&mut Attempt>,
    ) -> Recorded {
        self.has_ended = true;
        let State { job, link, incoming, timers, permits, tracked, .. } = self;
        let mut metadata = incoming.metadata();
        if let Some(reservation) = &mut permits.rate {
            let Usage { input_tokens, output_tokens, .. } = metadata.usage;
            let was_turned_away = metadata.status.is_some_and(|status| status >= 400);
            if output_tokens > 0 || (input_tokens > 0 && timers.first_token.is_none()) || was_turned_away {
                reservation.used(input_tokens.saturating_add(output_tokens));
            }
        }
        if let Some(id) = &mut metadata.request_id {
            incoming.secrets().redact(id);
        }
        let mut unreported = None;
        let attempt = entry.unwrap_or_else(|| unreported.insert(Attempt::default()));
        attempt.outcome = if result.is_some() { Outcome::Answered } else { Outcome::Abandoned };
        (attempt.status, attempt.request_id, attempt.usage) = (metadata.status, metadata.request_id, metadata.usage);
        (attempt.first_token, attempt.longest_gap) = (timers.first_token, timers.longest_gap);
        attempt.tenant_key = link.spec.as_ref().is_ok_and(|spec| job.client.own_key(&link.label, spec).is_some());
        attempt.duration = now - timers.started;
        attempt.cost = if attempt.status.is_none() && incoming.is_unsent() {
            cost::of_usage(link, &attempt.usage)
        } else {
            cost::of_request(link, attempt, result.map(|it| it.as_ref().map(drop)))
        };
        permits.charge(link, attempt, result);
        job.observed().attempt_ended(tracked, attempt, timers, result, |text| incoming.secrets().redact(text));
        let recorded = permits.breaker.record(verdict, now);
        let is_uncounted = match result {
            Some(Ok(_)) => attempt.usage.input_tokens == 0,
            Some(Err(_)) => attempt.first_token.is_some(),
            None => attempt.status.is_none_or(|status| status < 400),
        };
        if is_uncounted {
            self.estimate(attempt, result.and_then(|result| result.as_ref().ok()));
        }
        if let Some(mut intercepted) = self.intercepted.take() {
            intercepted.response = self.response(attempt, result);
        }
        recorded
    }

    fn tidy(&self, reply: &mut Reply) {
        let sequences = &self.job.policy().parameters.stop;
        if !sequences.is_empty() {
            stop::cut(reply, sequences);
        }
        // These two go into the report.
        let (secrets, generation) = (self.incoming.secrets(), &mut reply.generation);
        generation.model_version.iter_mut().chain(&mut generation.finish_reason).for_each(|said| secrets.redact(said));
    }

    /// A provider that cannot fetch an attachment often repeats its URL.
    #[cold]
    fn redact_signed_urls(&self, text: &mut String) {
        let ModelRequest::Chat(chat) = self.model_request else { return };
        for part in chat.messages.iter().flat_map(|message| &message.parts) {
            let Part::Attachment(attachment) = part else { continue };
            attachment.url().into_iter().flat_map(Secret::in_url).for_each(|secret| secret.redact(text));
        }
    }

    /// Fills in the tokens that the provider will bill and has not told us of.
    #[cold]
    fn estimate(&self, attempt: &mut Attempt, whole: Option<&Reply>) {
        let (text, reasoning) = whole.map_or_else(|| self.incoming.written(), |reply| (&reply.text, &reply.reasoning));
        let arguments: usize = whole.iter().flat_map(|reply| &reply.calls).map(|call| call.arguments.len()).sum();
        let mut usage = attempt.usage;
        if usage.input_tokens == 0 {
            let sent = self.intercepted.as_ref().map_or(self.model_request, |it| it.edited(self.model_request));
            usage.input_tokens = Estimate::of(sent, &[], self.job).input;
        }
        usage.output_tokens = usage.output_tokens.max((text.len() + reasoning.len() + arguments).div_ceil(4) as u64);
        attempt.estimated_cost = cost::of_usage(self.link, &usage).filter(|_| attempt.cost.is_none());
        attempt.estimated_usage = Some(Box::new(usage));
    }

    #[cold]
    fn response(&self, attempt: &Attempt, result: Option<&Result<Reply, Failure>>) -> Response {
        let (mut text, tool_calls, failure) = match result {
            Some(Ok(reply)) => (reply.text.clone(), reply.calls.clone(), self.why_unusable(reply)),
            Some(Err(failure)) => (self.incoming.written().0.to_owned(), Vec::new(), Some(failure.clone())),
            None => (self.incoming.written().0.to_owned(), Vec::new(), None),
        };
        let start = self.timers.started - self.job.started;
        let mut attempt = Attempt { model: self.link.label.clone(), start, ..attempt.clone() };
        if let Some(Failure { kind, message, code, .. }) = failure {
            (attempt.outcome, attempt.error) = (Outcome::Failed, Some(kind));
            (attempt.message, attempt.code) = (Some(message), code.map(Into::into));
        }
        let secrets = self.incoming.secrets();
        attempt.message.iter_mut().chain(&mut attempt.code).chain([&mut text]).for_each(|said| secrets.redact(said));
        Response { attempt, text, tool_calls }
    }

    fn verdict(&self, failure: &Failure, alarm: Option<Alarm>, now: Instant) -> Verdict {
        // A trial's status may not have counted yet, but a failure after it is still no refusal.
        let reached =
            self.permits.breaker.reached().max(self.accepted_from.map_or(Progress::SENT, |_| Progress::ACCEPTED));
        let (deadline, clocks, had) = (&self.job.deadline, &self.timers.clocks, now - self.timers.started);
        match alarm {
            None | Some(Alarm::Expired(..)) => Verdict::of_failure(failure, clocks, reached, had),
            // With half of the deadline or more, the model was too slow for this function.
            Some(Alarm::Deadline) if now >= deadline.limit() && had * 2 >= deadline.whole_length() => {
                Verdict::of_timeout(Clock::Attempt, deadline.whole_length(), reached)
            }
            Some(Alarm::Deadline) if reached < Progress::FIRST_TOKEN && had * 2 >= deadline.step_length() => {
                Verdict::of_timeout(Clock::FirstToken, clocks.first_token.min(deadline.step_length()), reached)
            }
            Some(Alarm::Deadline | Alarm::Cut(_)) => Verdict::Nothing,
        }
    }

    /// The failure that a reply amounts to, if the model did not finish it.
    fn why_unusable(&self, reply: &Reply) -> Option<Failure> {
        let is_text = || self.job.schema.is_none() && reply.calls.is_empty() && !reply.text.trim().is_empty();
        match &reply.stop {
            Stop::Done => None,
            Stop::Length if is_text() && self.job.policy().allow_truncated => None,
            Stop::Length => {
                Some(Failure::new(ErrorKind::Truncated, "the token limit cut the answer off; raise `max_tokens`"))
            }
            Stop::Filtered(reason) => Some(Failure::new(ErrorKind::ContentFilter, reason)),
        }
    }

    fn asks_for_tools(&self, reply: &Reply) -> bool {
        !reply.calls.is_empty() && !self.job.tools.is_empty()
    }
}
