//! A second breaker, which shares no code with the real one and is fed only what the providers saw.
//!
//! A provider cannot always tell why a client hung up: a clock and a cancellation can fall on one instant. So the
//! model keeps every state that the breaker may be in, and a request is wrong only if none of them lets it through.

use std::time::Duration;

use resilience_policy::{BreakerSettings, Clocks, Deadline};

use super::checks::Evidence;
use super::provider::{Edge, Sighting};
use super::scenario::{ALIASES, Function, PAYING_TENANT};
use crate::proof::{Checked, ms};
use crate::{ErrorKind, Outcome};

const MOST_STATES: usize = 200_000;
/// Stands for any request that is over.
const ENDED: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Success,
    Fault,
    Conclusive,
    NoFirstToken(Duration),
    Idle(Duration),
    Thinking(Duration),
    Unfinished(Duration),
    Nothing,
}

impl Verdict {
    fn is_failure(self) -> bool {
        !matches!(self, Self::Success | Self::Nothing)
    }

    /// Whether this was one of our clocks, and a function with these has over twice as long.
    fn spares(self, clocks: &Clocks) -> bool {
        let whole = clocks.attempt.unwrap_or(Duration::MAX);
        match self {
            Self::NoFirstToken(expired) => clocks.first_token.min(whole) > expired * 2,
            Self::Idle(expired) => clocks.idle.min(whole) > expired * 2,
            Self::Thinking(expired) => clocks.thinking.min(whole) > expired * 2,
            Self::Unfinished(expired) => whole > expired * 2,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    /// The requests since the last change of state, in the order of their start. One that is running counts as a
    /// success, and one that ended with no verdict has been taken out.
    counted: Vec<(usize, Verdict)>,
    open_until: Option<Duration>,
    /// While it is open, the failures that keep it so.
    causes: Vec<Verdict>,
    trial: Option<usize>,
}

impl State {
    fn opened(until: Duration, causes: Vec<Verdict>) -> Self {
        Self { causes, open_until: Some(until), ..Self::default() }
    }

    /// Forgets what can make no difference, or the states would double with each verdict that is unsure.
    fn simplified(mut self, settings: &BreakerSettings, is_running: impl Fn(usize) -> bool) -> Self {
        self.causes.sort();
        self.causes.dedup();
        let reach = settings.window.max(settings.consecutive) as usize;
        let first_running = self.counted.iter().position(|(request, _)| is_running(*request));
        self.counted.drain(..first_running.unwrap_or(self.counted.len()).saturating_sub(reach));
        for (request, _) in self.counted.iter_mut().filter(|(request, _)| !is_running(*request)) {
            *request = ENDED;
        }
        let idle = self.counted.iter().take_while(|entry| **entry == (ENDED, Verdict::Success)).count();
        self.counted.drain(..idle);
        self
    }

    fn has_cooled(&self, now: Duration) -> bool {
        self.open_until.is_some_and(|until| until <= now)
    }

    fn lets_anyone_with(&self, clocks: &Clocks) -> bool {
        self.open_until.is_none() || self.causes.iter().all(|failure| failure.spares(clocks))
    }

    fn may_refuse(&self, clocks: &Clocks, now: Duration) -> bool {
        !self.lets_anyone_with(clocks) && (!self.has_cooled(now) || self.trial.is_some())
    }

    /// The state once its trial has closed it. The trial, and what started after it, may still fail and count.
    fn closed_by_trial(&self) -> Self {
        let from_trial = self.counted.iter().skip_while(|(request, _)| Some(*request) != self.trial);
        Self { counted: from_trial.copied().collect(), ..Self::default() }
    }

    /// `trial_may_be_over` says that the running trial has reached its deadline, though it has not yet hung up.
    fn send(&self, request: usize, clocks: &Clocks, now: Duration, trial_may_be_over: bool) -> Vec<Self> {
        let mut ordinary = self.clone();
        ordinary.counted.push((request, Verdict::Success));
        let trial = Self { trial: Some(request), ..ordinary.clone() };
        if self.has_cooled(now) && self.trial.is_none() {
            return vec![trial];
        }
        let as_trial = (self.trial.is_some() && trial_may_be_over).then_some(trial);
        self.lets_anyone_with(clocks).then_some(ordinary).into_iter().chain(as_trial).collect()
    }

    fn close(
        &self,
        request: usize,
        verdict: Verdict,
        settings: &BreakerSettings,
        now: Duration,
        may_be_old: bool,
    ) -> Vec<Self> {
        let mut next = self.clone();
        let Some(at) = self.counted.iter().position(|(other, _)| *other == request) else { return vec![next] };
        let (is_trial, until) = (self.trial == Some(request), now + settings.cooldown);
        next.trial.take_if(|_| is_trial);
        match verdict {
            Verdict::Success if is_trial => return vec![self.closed_by_trial()],
            Verdict::Success => {}
            Verdict::Nothing if self.open_until.is_some() => {}
            Verdict::Nothing => drop(next.counted.remove(at)),
            _ if is_trial => {
                // Faults from before the cooldown are forgotten, and expired timeouts are not.
                if next.causes.iter().any(|old| matches!(old, Verdict::Fault | Verdict::Conclusive)) {
                    next.causes.clear();
                }
                next.causes.push(verdict);
                next.open_until = Some(until);
            }
            _ if self.open_until.is_some() => next.causes.push(verdict),
            Verdict::Conclusive => return vec![Self::opened(until, vec![verdict])],
            _ => {
                next.counted[at].1 = verdict;
                return next.after_failure(at, settings, until, may_be_old);
            }
        }
        vec![next]
    }

    /// It opens on a streak or a rate near the failure at `at`, unless some of the failures `may_be_old` news.
    fn after_failure(self, at: usize, settings: &BreakerSettings, until: Duration, may_be_old: bool) -> Vec<Self> {
        let (window, consecutive) = (settings.window as usize, settings.consecutive as usize);
        let over_the_rate = (settings.failure_rate * window as f64) as usize + 1;
        let reach = window.max(consecutive);
        let failures: Vec<_> = (self.counted.iter().enumerate())
            .filter(|(other, (_, verdict))| verdict.is_failure() && other.abs_diff(at) < reach)
            .map(|(other, (_, verdict))| (other, *verdict))
            .collect();
        let dense = |count: usize, within: usize| {
            failures.windows(count).filter(move |run| run[count - 1].0 - run[0].0 < within)
        };
        let runs: Vec<_> = dense(consecutive, consecutive).chain(dense(over_the_rate, window)).collect();
        let is_certain = !may_be_old && runs.iter().any(|run| run.iter().any(|(other, _)| *other == at));
        let opened = runs.iter().map(|run| Self::opened(until, run.iter().map(|(_, verdict)| *verdict).collect()));
        opened.chain((!is_certain).then(|| self.clone())).collect()
    }
}

/// The states that one breaker may be in, from each time on.
type Timeline = Vec<(Duration, Vec<State>)>;

pub(super) fn check(evidence: &Evidence<'_>) -> Checked {
    for model in 0..evidence.scenario.forecasts.len() {
        for with_own_key in [false, true] {
            let timeline = replay(evidence, model, with_own_key)?;
            check_skips(evidence, model, with_own_key, &timeline)?;
        }
    }
    Ok(())
}

fn replay(evidence: &Evidence<'_>, model: usize, with_own_key: bool) -> Checked<Timeline> {
    let mut timeline = vec![(Duration::ZERO, vec![State::default()])];
    let (mut sent, mut running) = (Vec::new(), Vec::new());
    for &edge in evidence.edges {
        let (Edge::Sent(number) | Edge::Closed(number)) = edge;
        let request = &evidence.requests[number];
        let function = &evidence.scenario.functions[request.function];
        let settings = &function.link(request.model).breaker;
        if (request.model, request.with_own_key) != (model, with_own_key) || !settings.enabled {
            continue;
        }
        let now = if let (Edge::Closed(_), Some(closed)) = (edge, request.closed) { closed } else { request.sent };
        let is_accepted = |request: &usize| evidence.requests[*request].accepted.is_some_and(|at| at <= now);
        // The provider cannot tell at which point of its answer a trial has got further than the failures.
        let before = &timeline.last().unwrap().1;
        let closed =
            before.iter().filter(|state| state.trial.as_ref().is_some_and(is_accepted)).map(State::closed_by_trial);
        let before: Vec<_> = closed.chain(before.iter().cloned()).collect();
        let successors: Vec<State> = if let Edge::Closed(_) = edge {
            running.retain(|other| *other != number);
            let (verdicts, may_be_old) = (
                possible_verdicts(evidence, request, now),
                sent.iter().skip(settings.window as usize).any(is_accepted),
            );
            let cases = before.iter().flat_map(|state| verdicts.iter().map(move |verdict| (state, *verdict)));
            cases.flat_map(|(state, verdict)| state.close(number, verdict, settings, now, may_be_old)).collect()
        } else {
            sent.push(number);
            running.push(number);
            let (clocks, at_deadline) = (clocks_of(function, model), is_a_deadline(evidence, now));
            before.iter().flat_map(|state| state.send(number, &clocks, now, at_deadline)).collect()
        };
        ensure!(!successors.is_empty(), "request {number} went through an open breaker at {now:?}: {before:?}");
        let is_running = |request| running.contains(&request);
        let mut states: Vec<_> = successors.into_iter().map(|state| state.simplified(settings, is_running)).collect();
        states.sort();
        states.dedup();
        ensure!(
            states.len() <= MOST_STATES,
            "the second breaker has lost track, with {} possible states",
            states.len()
        );
        timeline.push((now, states));
    }
    Ok(timeline)
}

/// The function's timeouts on the model, with its deadline as a bound on the whole attempt.
fn clocks_of(function: &Function, model: usize) -> Clocks {
    let (clocks, deadline) = (function.link(model).clocks, function.policy.deadline.limit());
    Clocks { attempt: Some(clocks.attempt.unwrap_or(deadline).min(deadline)), ..clocks }
}

fn possible_verdicts(evidence: &Evidence<'_>, request: &Sighting, closed: Duration) -> Vec<Verdict> {
    let function = &evidence.scenario.functions[request.function];
    let Clocks { first_token, idle, thinking, attempt, .. } = function.link(request.model).clocks;
    let (deadline, had) = (function.policy.deadline, closed - request.sent);
    let silent_for = |length: Duration| request.last_token.is_some_and(|token| closed == token + length);
    // A built-in deadline moves, so it may fall at any time.
    let at_deadline = is_a_deadline(evidence, closed) || matches!(deadline, Deadline::BuiltIn { .. });
    let had_no_token = request.last_token.is_none();
    let cases = [
        (request.delivered, request.intent.verdict),
        // Some protocols have no code for a spent quota or a missing model.
        (request.delivered && request.intent.verdict == Verdict::Conclusive, Verdict::Fault),
        (had_no_token && had == first_token, Verdict::NoFirstToken(first_token)),
        (silent_for(idle), Verdict::Idle(idle)),
        (request.intent.may_think && silent_for(thinking), Verdict::Thinking(thinking)),
        (attempt == Some(had), Verdict::Unfinished(had)),
        (at_deadline && had * 2 >= deadline.limit(), Verdict::Unfinished(deadline.limit())),
        (
            at_deadline && had_no_token && had * 2 >= deadline.waiting(),
            Verdict::NoFirstToken(first_token.min(deadline.waiting())),
        ),
    ];
    let mut verdicts: Vec<_> = cases.into_iter().filter_map(|(may_be, verdict)| may_be.then_some(verdict)).collect();

    let cancelled = evidence.records.iter().any(|record| record.outcome.is_none() && record.waited_until == closed);
    let may_have_lost = function.policy.hedge_after.is_some() && request.contested && !request.delivered;
    let broke_just_before = |other: &Sighting| {
        let is_near = other.closed.is_some_and(|at| at <= closed && closed < at + ms(50));
        !std::ptr::eq(other, request) && other.model == request.model && other.intent.weather.breaks() && is_near
    };
    let broke_with_others = request.intent.weather.breaks() && evidence.requests.iter().any(broke_just_before);
    if verdicts.is_empty()
        || cancelled
        || may_have_lost
        || broke_with_others
        || evidence.may_be_throttled(request)
        || (at_deadline && !request.delivered)
        || is_a_deadline(evidence, closed)
    {
        verdicts.push(Verdict::Nothing);
    }
    verdicts
}

fn is_a_deadline(evidence: &Evidence<'_>, time: Duration) -> bool {
    evidence.records.iter().any(|record| evidence.deadline(record) == time)
}

/// The other direction, which is where a trial slot that was left behind would show.
fn check_skips(evidence: &Evidence<'_>, model: usize, with_own_key: bool, timeline: &Timeline) -> Checked {
    for record in evidence.records {
        let attempts = record.report().into_iter().flat_map(|report| &report.attempts);
        let skips = attempts.filter(|attempt| {
            (attempt.outcome, attempt.error) == (Outcome::Skipped, Some(ErrorKind::BreakerOpen))
                && attempt.model == ALIASES[model]
                && with_own_key == (model == 0 && record.caller.tenant == PAYING_TENANT)
        });
        for skip in skips {
            let (now, clocks) = (record.caller.start + skip.start, clocks_of(evidence.function(record), model));
            let from = timeline.partition_point(|(time, _)| *time < now).saturating_sub(1);
            let mut states =
                timeline[from..].iter().take_while(|(time, _)| *time <= now).flat_map(|(_, states)| states);
            let was_right = states.any(|state| state.may_refuse(&clocks, now));
            ensure!(was_right, "call {} was turned away at {now:?} by a breaker that had room", record.number);
        }
    }
    Ok(())
}
