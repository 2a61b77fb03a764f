//! A second breaker, which shares no code with the real one and is fed only what the providers saw.
//!
//! A provider cannot always tell why a client hung up: a clock and a cancellation can fall on one instant. So the
//! model keeps every state that the breaker may be in, and a request is wrong only if none of them lets it through.

use std::time::Duration;

use resilience_policy::{BreakerSettings, Clocks};

use super::checks::Evidence;
use super::provider::{Edge, Sighting};
use super::scenario::{ALIASES, PAYING_TENANT};
use crate::proof::Checked;
use crate::{ErrorKind, Outcome};

const MOST_STATES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Success,
    Fault,
    Hopeless,
    NoFirstToken(Duration),
    Idle(Duration),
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
            Self::Unfinished(expired) => whole > expired * 2,
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    /// While it is closed, the counted attempts. While it is open, the failures that keep it so.
    verdicts: Vec<Verdict>,
    open_until: Option<Duration>,
    trial: Option<usize>,
    /// The requests that began since the last change of state, whose results alone count.
    current: Vec<usize>,
}

impl State {
    fn opened(until: Duration, failures: Vec<Verdict>) -> Self {
        Self { verdicts: failures, open_until: Some(until), ..Self::default() }
    }

    /// Forgets what can make no difference, or the states would double with each verdict that is unsure.
    fn simplified(mut self, settings: &BreakerSettings) -> Self {
        if self.open_until.is_none() {
            let old = self.verdicts.len().saturating_sub(settings.window.max(settings.consecutive) as usize);
            self.verdicts = self.verdicts.into_iter().skip(old).skip_while(|verdict| !verdict.is_failure()).collect();
        } else {
            self.verdicts.sort();
            self.verdicts.dedup();
        }
        self
    }

    fn has_cooled(&self, now: Duration) -> bool {
        self.open_until.is_some_and(|until| until <= now)
    }

    fn lets_anyone_with(&self, clocks: &Clocks) -> bool {
        self.open_until.is_none() || self.verdicts.iter().all(|failure| failure.spares(clocks))
    }

    fn may_refuse(&self, clocks: &Clocks, now: Duration) -> bool {
        !self.lets_anyone_with(clocks) && (!self.has_cooled(now) || self.trial.is_some())
    }

    /// `trial_may_be_over` says that the running trial has reached its deadline, though it has not yet hung up.
    fn send(&self, request: usize, clocks: &Clocks, now: Duration, trial_may_be_over: bool) -> Vec<Self> {
        let trial = Self { trial: Some(request), current: vec![request], ..self.clone() };
        if self.has_cooled(now) && self.trial.is_none() {
            return vec![trial];
        }
        let mut ordinary = self.clone();
        ordinary.current.push(request);
        let as_trial = (self.trial.is_some() && trial_may_be_over).then_some(trial);
        self.lets_anyone_with(clocks).then_some(ordinary).into_iter().chain(as_trial).collect()
    }

    fn close(&self, request: usize, verdict: Verdict, settings: &BreakerSettings, now: Duration) -> Vec<Self> {
        let mut next = self.clone();
        next.current.retain(|other| *other != request);
        let (is_trial, until) = (self.trial == Some(request), now + settings.cooldown);
        match verdict {
            _ if !self.current.contains(&request) => vec![next],
            Verdict::Success if is_trial => vec![Self::default()],
            Verdict::Nothing if is_trial => vec![Self { trial: None, ..next }],
            Verdict::Nothing => vec![next],
            _ if is_trial => {
                // Faults from before the cooldown are forgotten, and expired clocks are not.
                if next.verdicts.iter().any(|old| matches!(old, Verdict::Fault | Verdict::Hopeless)) {
                    next.verdicts.clear();
                }
                next.verdicts.push(verdict);
                vec![Self::opened(until, next.verdicts)]
            }
            Verdict::Success if self.open_until.is_some() => vec![next],
            _ if self.open_until.is_some() => {
                // A trial that a rate limit turned back is a change of state that no provider sees.
                let ignored = self.has_cooled(now).then(|| next.clone());
                next.verdicts.push(verdict);
                ignored.into_iter().chain([next]).collect()
            }
            Verdict::Hopeless => vec![Self::opened(until, vec![verdict])],
            _ => {
                next.verdicts.push(verdict);
                vec![next.failures_that_open(settings).map_or(next, |failures| Self::opened(until, failures))]
            }
        }
    }

    fn failures_that_open(&self, settings: &BreakerSettings) -> Option<Vec<Verdict>> {
        let among_last = |count: u32| -> Vec<_> {
            self.verdicts.iter().rev().take(count as usize).copied().filter(|verdict| verdict.is_failure()).collect()
        };
        let (streak, window) = (among_last(settings.consecutive), among_last(settings.window));
        if streak.len() == settings.consecutive as usize {
            return Some(streak);
        }
        (window.len() as f64 > settings.failure_rate * f64::from(settings.window)).then_some(window)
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
    for &edge in evidence.edges {
        let (Edge::Sent(number) | Edge::Closed(number)) = edge;
        let request = &evidence.requests[number];
        let link = evidence.scenario.functions[request.function].link(request.model);
        if (request.model, request.with_own_key) != (model, with_own_key) || !link.breaker.enabled {
            continue;
        }
        let before = &timeline.last().unwrap().1;
        let (now, successors): (_, Vec<State>) = match (edge, request.closed) {
            (Edge::Closed(_), Some(now)) => {
                let verdicts = possible_verdicts(evidence, request, now);
                let cases = before.iter().flat_map(|state| verdicts.iter().map(move |verdict| (state, *verdict)));
                (now, cases.flat_map(|(state, verdict)| state.close(number, verdict, &link.breaker, now)).collect())
            }
            _ => {
                let (now, at_deadline) = (request.sent, is_a_deadline(evidence, request.sent));
                (now, before.iter().flat_map(|state| state.send(number, &link.clocks, now, at_deadline)).collect())
            }
        };
        ensure!(!successors.is_empty(), "request {number} went through an open breaker at {now:?}: {before:?}");
        let mut states: Vec<_> = successors.into_iter().map(|state| state.simplified(&link.breaker)).collect();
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

fn possible_verdicts(evidence: &Evidence<'_>, request: &Sighting, closed: Duration) -> Vec<Verdict> {
    let function = &evidence.scenario.functions[request.function];
    let Clocks { first_token, idle, attempt, .. } = function.link(request.model).clocks;
    let silence = match request.last_token {
        None => (closed == request.sent + first_token).then_some(Verdict::NoFirstToken(first_token)),
        Some(token) => (closed == token + idle).then_some(Verdict::Idle(idle)),
    };
    let unfinished = attempt.filter(|whole| closed == request.sent + *whole).map(Verdict::Unfinished);
    let delivered = request.delivered.then_some(request.intent.verdict);
    let mut verdicts: Vec<_> = [delivered, silence, unfinished].into_iter().flatten().collect();

    let cancelled = evidence.records.iter().any(|record| record.outcome.is_none() && record.waited_until == closed);
    let may_have_lost = function.policy.hedge_after.is_some() && request.contested && !request.delivered;
    if verdicts.is_empty() || cancelled || may_have_lost || is_a_deadline(evidence, closed) {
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
            let (now, clocks) = (record.caller.start + skip.start, evidence.function(record).link(model).clocks);
            let from = timeline.partition_point(|(time, _)| *time < now).saturating_sub(1);
            let mut states =
                timeline[from..].iter().take_while(|(time, _)| *time <= now).flat_map(|(_, states)| states);
            let was_right = states.any(|state| state.may_refuse(&clocks, now));
            ensure!(was_right, "call {} was turned away at {now:?} by a breaker that had room", record.number);
        }
    }
    Ok(())
}
