//! What a client knows of one model under one credential: its breaker, its retry hint and its retry budget.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use resilience_policy::BreakerSettings;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Idle;
use super::pacer::Pacer;
use crate::decide::admission::{self, Candidate, Decision, ModelState};
use crate::decide::breaker::{Breaker, Change, Recorded, Ticket, Trial, Verdict};
use crate::decide::pool::Performance;
use crate::decide::progress::{Progress, ProgressLog};
use crate::decide::retry_budget::RetryCounter;
use crate::observe::stats::BreakerState;
use crate::observe::{AlertKind, Alerter};
use crate::types::lock;

/// After this long, what a breaker has learned belongs to a caller who has gone.
const MEMORY: Duration = Duration::from_secs(3600);

pub(crate) struct Health {
    pub(crate) id: String,
    alerter: Alerter,
    pub(crate) retries: RetryCounter,
    pub(super) progress: ProgressLog,
    /// Wakes the calls that wait for the breaker.
    pub(crate) changed: Notify,
    state: Mutex<State>,
    /// Kept only by attempts through a pool.
    pub(crate) performance: Mutex<Performance>,
    pub(crate) pacer: Arc<Pacer>,
    /// The breaker is closed and no hint holds. It spares a healthy call the lock.
    is_clear: AtomicBool,
    /// `None` without a fleet.
    peers: Option<Arc<dyn Peers>>,
    pub(super) following: Following,
}

/// The other processes that use the model.
pub(super) trait Peers: Send + Sync {
    fn publish_change(&self, health: &Arc<Health>);
    fn publish_hold(&self, model: &str, wait: Duration);
    /// Whether this process may make the trial that its own breaker has granted.
    fn claim_trial<'a>(&'a self, health: &'a Health, trial: Trial) -> BoxFuture<'a, bool>;
    fn release_trial(&self, model: &str, token: String);
}

/// Whether the fleet is polled for the breaker's state, and why.
#[derive(Default)]
pub(super) struct Following {
    pub(super) is_followed: AtomicBool,
    pub(super) was_used: AtomicBool,
    /// It is a configured model's. A fallback may be idle for days, and its first call should still heed the fleet.
    pub(super) is_configured: AtomicBool,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) breaker: Breaker,
    pub(super) held_until: Option<Instant>,
    /// The version of the fleet's state that the breaker derives from.
    pub(super) version: u64,
    /// Changes of the breaker that the fleet has not been told of.
    pub(super) unpublished: u64,
    /// What the fleet knows this process's trial by.
    pub(super) trial_token: Option<String>,
}

impl State {
    pub(super) fn hold(&mut self, until: Instant) {
        self.held_until = self.held_until.max(Some(until));
    }
}

impl Idle for Health {
    fn is_idle(&self) -> bool {
        let (state, now) = (lock(&self.state), Instant::now());
        state.breaker.remembers_from().is_none_or(|from| now > from + MEMORY)
            && state.held_until.is_none_or(|until| until <= now)
            && !self.retries.has_retries(now)
            && self.pacer.wait(now).is_none()
            && !self.following.is_configured.load(Ordering::Relaxed)
    }
}

impl Health {
    pub(super) fn new(id: String, alerter: Alerter, peers: Option<Arc<dyn Peers>>) -> Self {
        let now = Instant::now();
        Self {
            id,
            alerter,
            retries: RetryCounter::new(now),
            progress: ProgressLog::new(now),
            changed: Notify::new(),
            state: Mutex::default(),
            performance: Mutex::default(),
            pacer: Arc::default(),
            is_clear: AtomicBool::new(true),
            peers,
            following: Following::default(),
        }
    }

    /// The permit for a first attempt, if the breaker is closed and no hint holds.
    pub(crate) fn permit_if_clear(self: &Arc<Self>, settings: BreakerSettings) -> Option<Permit> {
        let ticket = || Ticket { number: self.progress.start(), trial: None };
        self.is_clear.load(Ordering::Acquire).then(|| self.permit(ticket(), settings))
    }

    /// The ticket of a [`Decision::Go`] must go straight into [`Self::permit`], which hands it back when dropped.
    pub(crate) fn decide(&self, candidate: &Candidate<'_>, now: Instant) -> Decision {
        self.update(|state| {
            state.held_until.take_if(|until| *until <= now);
            let State { breaker, held_until, .. } = state;
            let model =
                ModelState { breaker, progress: &self.progress, retries: &self.retries, held_until: *held_until };
            admission::decide(model, candidate, now, fastrand::f64())
        })
    }

    pub(crate) fn permit(self: &Arc<Self>, ticket: Ticket, settings: BreakerSettings) -> Permit {
        Permit {
            health: Arc::clone(self),
            ticket,
            settings,
            reached: Progress::SENT,
            is_recorded: false,
            timed_from: None,
        }
    }

    /// How long the breaker and any hint would keep an attempt waiting.
    pub(crate) fn wait(&self, settings: BreakerSettings, now: Instant) -> Duration {
        if self.is_clear.load(Ordering::Acquire) {
            return Duration::ZERO;
        }
        let state = lock(&self.state);
        let open = state.breaker.open().filter(|_| settings.enabled).and_then(|open| open.closed_to_trials_until(now));
        open.max(state.held_until).map_or(Duration::ZERO, |until| until - now)
    }

    pub(crate) fn is_held(&self, now: Instant) -> bool {
        lock(&self.state).held_until.is_some_and(|until| now < until)
    }

    /// Holds every call to the model back, as the provider has asked.
    pub(crate) fn hold(&self, wait: Duration) {
        self.update(|state| state.hold(Instant::now() + wait));
        if let Some(peers) = &self.peers {
            peers.publish_hold(&self.id, wait);
        }
    }

    pub(crate) fn breaker_state(&self) -> BreakerState {
        match lock(&self.state).breaker.open() {
            None => BreakerState::Closed,
            Some(open) if Instant::now() < open.until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// Changes the breaker, and tells the fleet, the waiting calls and the alert hooks.
    fn record(self: &Arc<Self>, record: impl FnOnce(&mut Breaker) -> Recorded) -> Recorded {
        let (recorded, trial_token) = self.update(|state| {
            let recorded = record(&mut state.breaker);
            state.unpublished += u64::from(recorded.change.is_some());
            (recorded, state.trial_token.take_if(|_| recorded.ends_trial || recorded.change == Some(Change::Closed)))
        });
        match (&self.peers, recorded.change, trial_token) {
            // Publishing a change frees the trial too.
            (Some(peers), Some(_), _) => peers.publish_change(self),
            (Some(peers), None, Some(token)) => peers.release_trial(&self.id, token),
            _ => {}
        }
        if recorded.change.is_some() || recorded.ends_trial {
            self.announce(recorded.change);
        }
        recorded
    }

    pub(super) fn announce(&self, change: Option<Change>) {
        self.changed.notify_waiters();
        match change {
            Some(Change::Opened) => self.alerter.raise(AlertKind::BreakerOpened, "the circuit breaker opened"),
            Some(Change::Closed) => self.alerter.raise(AlertKind::BreakerClosed, "the circuit breaker closed"),
            Some(Change::Extended) | None => {}
        }
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = change(&mut state);
        self.is_clear.store(state.breaker.open().is_none() && state.held_until.is_none(), Ordering::Release);
        result
    }
}

/// Permission for one attempt. Dropped without a verdict, it counts as if the attempt had never been made.
pub(crate) struct Permit {
    health: Arc<Health>,
    ticket: Ticket,
    settings: BreakerSettings,
    reached: Progress,
    is_recorded: bool,
    /// For a pool's member, until the first token: when the attempt started.
    timed_from: Option<Instant>,
}

impl Permit {
    /// Lets the time to the attempt's first token count towards the member's performance.
    pub(crate) fn time_first_token(&mut self, now: Instant) {
        lock(&self.health.performance).start(now);
        self.timed_from = Some(now);
    }

    /// Whether the attempt may go ahead. A trial must also be granted by the fleet, if there is one.
    pub(crate) async fn is_confirmed(&self) -> bool {
        match (&self.health.peers, self.ticket.trial) {
            (Some(peers), Some(trial)) => peers.claim_trial(&self.health, trial).await,
            _ => true,
        }
    }

    pub(crate) fn is_trial(&self) -> bool {
        self.ticket.trial.is_some()
    }

    pub(crate) fn reached(&self) -> Progress {
        self.reached
    }

    /// Notes that the attempt has got this far, which closes the breaker if it is a trial and that is far enough.
    pub(crate) fn advance(&mut self, to: Progress, now: Instant) {
        if to <= self.reached {
            return;
        }
        self.health.progress.advance(self.ticket.number, self.reached, to, now);
        if !self.is_recorded && self.reached < Progress::FIRST_TOKEN && to >= Progress::FIRST_TOKEN {
            self.health.retries.answer_began();
        }
        self.reached = to;
        if let Some(from) = self.timed_from.take_if(|_| to >= Progress::FIRST_TOKEN) {
            lock(&self.health.performance).first_token(now - from, now);
        }
        self.prove(|breaker, ticket| breaker.advance(ticket, to, now));
    }

    /// Notes that the model is still thinking, `age` after the attempt began.
    pub(crate) fn still_thinking(&mut self, age: Duration, now: Instant) {
        self.prove(|breaker, ticket| breaker.outlast(ticket, age, now));
    }

    /// A trial stops being one once the breaker has closed.
    fn prove(&mut self, close: impl FnOnce(&mut Breaker, Ticket) -> Option<Change>) {
        if self.is_trial() {
            self.health.record(|breaker| {
                let change = close(breaker, self.ticket);
                self.ticket.trial.take_if(|_| breaker.open().is_none());
                Recorded { change, ..Recorded::default() }
            });
        }
    }

    pub(crate) fn record(&mut self, verdict: Verdict, now: Instant) -> Recorded {
        if std::mem::replace(&mut self.is_recorded, true) {
            return Recorded::default();
        }
        if self.reached >= Progress::FIRST_TOKEN {
            self.health.retries.answer_ended();
        }
        if verdict == Verdict::Success {
            // To the breaker's window, an attempt that succeeded looks like one that is still running.
            self.advance(Progress::COMPLETE, now);
            return Recorded::default();
        }
        if let Some(from) = self.timed_from.take() {
            lock(&self.health.performance).no_token(now - from, now);
        }
        let Self { health, ticket, settings, .. } = self;
        health.record(|breaker| breaker.record(*ticket, verdict, settings, &health.progress, now))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if !self.is_recorded {
            self.record(Verdict::Nothing, Instant::now());
        }
    }
}
