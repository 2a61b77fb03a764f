//! The record that a call keeps as it goes, from which its report and its error are made.

use std::fmt::Write as _;

use resilience_policy::is_own_mistake;
use tokio::time::Instant;

use super::{Job, Stopped};
use crate::guard::Cached;
use crate::types::{Attempt, Error, Failure, Message, Outcome, Report, Wait, WaitCause, excerpt};

/// The most characters of a provider's words that a report or an error quotes for one attempt.
const QUOTE: usize = 500;

#[derive(Clone)]
pub(super) struct CallState {
    pub(super) report: Report,
    started: Instant,
    /// The latest failure of the step that was neither a skip nor a fallback's own fault.
    last_failure: Option<Failure>,
    first_skip: Option<Failure>,
    /// The first skip or fallback's failure that came of a mistake in the settings or the request. It is given as the
    /// call's cause only if there is no other.
    first_mistake: Option<Failure>,
    /// The text of the latest answer that was refused.
    pub(super) output: Option<String>,
    /// The call failed for a reason of its own caller's: its type or `validate` refused an answer that had passed the
    /// schema, or its stream could not start over.
    pub(super) caller_objected: bool,
    /// The answer has been put in the cache.
    pub(super) stored: bool,
    /// An expired answer that may stand in if the call fails.
    pub(super) stale: Option<Cached>,
    /// The journal could not be read or was lost, so another call may have had effects under this key.
    pub(super) effects_unknown: bool,
    /// The report has not been made, and no shared request has taken it over.
    pub(super) owes_report: bool,
    /// An interceptor has stopped the call, so no further request may be sent.
    pub(super) veto: Option<Box<Failure>>,
}

impl CallState {
    pub(super) fn new(job: &Job) -> Self {
        Self {
            report: Report::default(),
            started: job.started,
            last_failure: None,
            first_skip: None,
            first_mistake: None,
            output: None,
            caller_objected: false,
            stored: false,
            stale: None,
            effects_unknown: false,
            owes_report: true,
            veto: None,
        }
    }

    pub(super) fn may_have_effects(&self) -> bool {
        self.effects_unknown || !self.report.effects.is_empty()
    }

    /// Whether `degrade` or a stale answer would stand in if the call failed now.
    pub(super) fn has_substitute(&self, job: &Job) -> bool {
        let policy = job.policy();
        let kept = policy.stale_if_error.map(|stale| stale + policy.cache.unwrap_or_default());
        let has_stale = self.stale.as_ref().zip(kept).is_some_and(|(stale, kept)| stale.age() < kept);
        (job.degrades || has_stale) && !self.may_have_effects()
    }

    /// Forgets the causes of an earlier step, which ended well.
    pub(super) fn begin_step(&mut self) {
        (self.last_failure, self.first_skip, self.first_mistake) = (None, None, None);
    }

    /// Adds an attempt, and gives its place in the report.
    pub(super) fn begin_attempt(&mut self, model: &str, now: Instant) -> usize {
        // Most calls make one attempt, and an open stream holds this list.
        self.report.attempts.reserve_exact(usize::from(self.report.attempts.is_empty()));
        self.report.attempts.push(Attempt { model: model.to_owned(), start: now - self.started, ..Attempt::default() });
        self.report.attempts.len() - 1
    }

    pub(super) fn fail(&mut self, job: &Job, slot: usize, failure: &Failure, is_fallback: bool) {
        self.mark(job, slot, Outcome::Failed, failure, is_fallback);
        if is_fallback && is_own_mistake(failure.kind) {
            self.first_mistake.get_or_insert_with(|| failure.clone());
        } else {
            self.last_failure = Some(failure.clone());
        }
    }

    pub(super) fn skip(&mut self, job: &Job, model: &str, failure: &Failure, is_fallback: bool) {
        let slot = self.begin_attempt(model, Instant::now());
        self.mark(job, slot, Outcome::Skipped, failure, is_fallback);
        let first = if is_own_mistake(failure.kind) { &mut self.first_mistake } else { &mut self.first_skip };
        first.get_or_insert_with(|| failure.clone());
    }

    fn mark(&mut self, job: &Job, slot: usize, outcome: Outcome, failure: &Failure, is_fallback: bool) {
        let Some(attempt) = self.report.attempts.get_mut(slot) else { return };
        let message = excerpt(&failure.message, QUOTE);
        (attempt.outcome, attempt.error, attempt.message) = (outcome, Some(failure.kind), Some(message));
        attempt.code = failure.code.as_deref().map(str::to_owned);
        if outcome == Outcome::Skipped {
            attempt.cost = Some(0.0);
        }
        job.observed().attempt_failed(attempt, is_fallback);
    }

    /// Fills in the attempts that ended by being dropped.
    pub(super) fn add_dropped_attempts(&mut self, job: &Job) {
        for (slot, ended) in job.dropped_attempts.take() {
            if let Some(attempt) = self.report.attempts.get_mut(slot) {
                *attempt = Attempt { model: std::mem::take(&mut attempt.model), start: attempt.start, ..ended };
            }
        }
    }

    /// Adds to the message of a model's latest attempt.
    pub(super) fn remark(&mut self, model: &str, remark: &str) {
        let latest = self.report.attempts.iter_mut().rfind(|attempt| attempt.model == model);
        if let Some(message) = latest.and_then(|attempt| attempt.message.as_mut()) {
            _ = write!(message, " ({remark})");
        }
    }

    /// Why the step failed, when every model has had its turn.
    pub(super) fn cause(&mut self) -> Failure {
        self.last_failure
            .take()
            .or(self.first_skip.take())
            .or(self.first_mistake.take())
            .unwrap_or_else(|| Failure::config("the chain has no model"))
    }

    /// Records the time that `future` takes as a wait.
    pub(super) async fn wait<T>(
        &mut self,
        cause: WaitCause,
        model: Option<&str>,
        future: impl Future<Output = T>,
    ) -> T {
        let from = Instant::now();
        let result = future.await;
        let (start, duration) = (from - self.started, from.elapsed());
        match self.report.waits.last_mut() {
            // Polling for one thing is one wait, unless an attempt came between.
            Some(last)
                if (last.cause, last.model.as_deref()) == (cause, model)
                    && self
                        .report
                        .attempts
                        .last()
                        .is_none_or(|attempt| attempt.start + attempt.duration <= last.start) =>
            {
                last.duration = (start + duration).saturating_sub(last.start);
            }
            _ => self.report.waits.push(Wait { cause, model: model.map(str::to_owned), start, duration }),
        }
        result
    }

    /// Ends a call that has an answer.
    pub(super) fn finish(&mut self, job: &Job, model: Option<String>, truncated: bool) -> Report {
        let report = self.take_report(job, model, truncated);
        job.observed().finished(&report);
        report
    }

    pub(super) fn take_report(&mut self, job: &Job, model: Option<String>, truncated: bool) -> Report {
        self.owes_report = false;
        let mut report = std::mem::take(&mut self.report);
        if let Some(labels) = job.client.labels() {
            (report.tenant, report.labels) = (job.client.tenant_id().map(str::to_owned), labels.clone());
        }
        report.attempts.iter().for_each(|attempt| report.usage += attempt.usage);
        if job.client.has_limits() {
            // The tenant's limit on tokens is settled after the report has gone, and hanging up must not evade it.
            for attempt in &report.attempts {
                self.report.usage += *attempt.estimated_usage.as_deref().unwrap_or(&attempt.usage);
            }
        }
        report.cost = report.attempts.iter().try_fold(0.0, |sum, attempt| Some(sum + attempt.cost?));
        Report { function: job.plan.name.clone(), model, truncated, duration: self.started.elapsed(), ..report }
    }

    /// Ends a call that has no answer, though `degrade` may yet give it one.
    pub(super) fn stop(&mut self, job: &Job, failure: Failure, may_degrade: bool, messages: Vec<Message>) -> Stopped {
        Stopped { error: self.take_error(job, failure), may_degrade, messages, job: Some(Box::new(job.clone())) }
    }

    fn take_error(&mut self, job: &Job, failure: Failure) -> Error {
        let mut message = self.explain(&failure);
        if job.is_committed_to_answer() {
            message += "; the stream had delivered part of its answer, so no other was tried. If its reader discards \
                        that at `Event::Restart`, add `restart` to the policy";
        }
        let output = self.output.take();
        let would_repeat_effects = job.key.is_none() && self.may_have_effects();
        Error::of_call(Failure { message, ..failure }, self.take_report(job, None, false), output)
            .with_unkeyed_effects(would_repeat_effects)
    }

    /// What stopped the call, and then each model with the latest message of each kind of failure that it had.
    pub(super) fn explain(&self, failure: &Failure) -> String {
        let mut causes: Vec<(&Attempt, usize)> = Vec::new();
        for attempt in self.report.attempts.iter().filter(|attempt| attempt.error.is_some()) {
            match causes.iter_mut().find(|(seen, _)| (&seen.model, seen.error) == (&attempt.model, attempt.error)) {
                Some(cause) => *cause = (attempt, cause.1 + 1),
                None => causes.push((attempt, 1)),
            }
        }
        let own = excerpt(&failure.message, QUOTE);
        let is_listed =
            causes.iter().any(|(attempt, _)| attempt.message.as_ref().is_some_and(|said| said.starts_with(&own)));
        let mut lines: Vec<String> = if is_listed { Vec::new() } else { vec![failure.message.clone()] };
        lines.extend(causes.into_iter().map(|(attempt, count)| {
            let kind = attempt.error.unwrap_or(failure.kind);
            let how = match (attempt.outcome, count) {
                (Outcome::Skipped, _) => "was skipped".to_owned(),
                (_, 1) => "failed".to_owned(),
                (_, count) => format!("failed {count} times"),
            };
            format!("`{}` {how} ({kind}): {}", attempt.model, attempt.message.as_deref().unwrap_or_default())
        }));
        lines.join("; ")
    }
}
