//! What a client knows of one model under one credential: its breaker, its retry hint and its retry budget.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience_policy::{BreakerSettings, Link};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Idle;
use super::sync::{FleetSync, Sharing};
use crate::decide::breaker::{Breaker, Change, Refusal, Ticket, Verdict};
use crate::decide::budget::Budget;
use crate::observe::stats::BreakerState;
use crate::observe::{AlertKind, Alerter};
use crate::types::lock;

const NOT_CALM: u64 = u64::MAX;

pub(crate) struct Health {
    pub(crate) id: String,
    alerter: Alerter,
    pub(crate) budget: Budget,
    /// Wakes the calls that wait for the breaker.
    pub(crate) changed: Notify,
    state: Mutex<State>,
    /// The breaker's epoch while it is closed and no hint holds. With `clean`, it spares a healthy call the lock.
    calm_epoch: AtomicU64,
    clean: AtomicBool,
    pub(super) sync: Option<Arc<FleetSync>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) breaker: Breaker,
    pub(super) held_until: Option<Instant>,
    pub(super) sharing: Sharing,
}

impl State {
    pub(super) fn hold(&mut self, until: Instant) {
        self.held_until = self.held_until.max(Some(until));
    }
}

impl Idle for Health {
    fn is_idle(&self) -> bool {
        // An hour after its cooldown, a breaker that nobody has tried belongs to a caller who has gone.
        let forgotten = |until: Instant| until.elapsed() > Duration::from_secs(3600);
        let state = lock(&self.state);
        state.breaker.open().is_none_or(|open| forgotten(open.until))
            && state.held_until.is_none_or(|until| until <= Instant::now())
    }
}

impl Health {
    pub(super) fn new(id: String, alerter: Alerter, sync: Option<Arc<FleetSync>>) -> Self {
        Self {
            id,
            alerter,
            budget: Budget::new(Instant::now()),
            changed: Notify::new(),
            state: Mutex::default(),
            calm_epoch: AtomicU64::new(0),
            clean: AtomicBool::new(true),
            sync,
        }
    }

    /// A pass without further ado, if the breaker is closed and no hint holds.
    pub(crate) fn pass_if_calm(self: &Arc<Self>, link: &Link) -> Option<Pass> {
        let epoch = self.calm_epoch.load(Ordering::Acquire);
        (epoch != NOT_CALM).then(|| self.pass(Ticket { epoch, trial: false }, link))
    }

    /// How much longer a provider's hint holds calls back.
    pub(crate) fn held_for(&self) -> Option<Duration> {
        let now = Instant::now();
        self.update(|state| {
            state.held_until.take_if(|until| *until <= now);
            state.held_until.map(|until| until - now)
        })
    }

    pub(crate) fn hold(&self, wait: Duration) {
        self.update(|state| state.hold(Instant::now() + wait));
        if let Some(sync) = &self.sync {
            sync.share_hold(&self.id, wait);
        }
    }

    pub(crate) fn breaker_state(&self) -> BreakerState {
        match lock(&self.state).breaker.open() {
            None => BreakerState::Closed,
            Some(open) if Instant::now() < open.until => BreakerState::Open,
            Some(_) => BreakerState::HalfOpen,
        }
    }

    /// Why the breaker would refuse an attempt now, if it would.
    pub(crate) fn refusal(&self, link: &Link) -> Option<Refusal> {
        lock(&self.state).breaker.refusal(&link.clocks, Instant::now()).filter(|_| link.breaker.enabled)
    }

    pub(crate) async fn admit(self: &Arc<Self>, link: &Link, deadline: Instant) -> Result<Pass, Refusal> {
        if !link.breaker.enabled {
            return Ok(self.pass(Ticket { epoch: NOT_CALM, trial: false }, link));
        }
        loop {
            let ticket = self.update(|state| state.breaker.admit(&link.clocks, Instant::now(), deadline))?;
            let pass = self.pass(ticket, link);
            match &self.sync {
                Some(sync) if ticket.trial && !sync.claim_trial(self).await => {}
                _ => return Ok(pass),
            }
        }
    }

    fn pass(self: &Arc<Self>, ticket: Ticket, link: &Link) -> Pass {
        Pass { health: Arc::clone(self), ticket, settings: link.breaker, verdict: Verdict::Nothing }
    }

    fn record(&self, ticket: Ticket, verdict: Verdict, settings: &BreakerSettings) {
        let changes_nothing =
            verdict == Verdict::Nothing || (verdict == Verdict::Success && self.clean.load(Ordering::Acquire));
        if !settings.enabled || (changes_nothing && !ticket.trial) {
            return;
        }
        let (change, trial_token) = self.update(|state| {
            let own_trial = ticket.trial && ticket.epoch == state.breaker.epoch();
            let change = state.breaker.record(ticket, verdict, settings, Instant::now());
            (change, state.sharing.note(change, own_trial))
        });
        if let Some(sync) = &self.sync {
            sync.share_result(&self.id, change, trial_token);
        }
        if change.is_some() || ticket.trial {
            self.announce(change);
        }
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
        let calm = state.breaker.open().is_none() && state.held_until.is_none();
        self.calm_epoch.store(if calm { state.breaker.epoch() } else { NOT_CALM }, Ordering::Release);
        self.clean.store(state.breaker.is_clean(), Ordering::Release);
        result
    }
}

/// Leave to make one attempt. Dropping it gives the breaker its verdict, which is none unless one was set.
pub(crate) struct Pass {
    health: Arc<Health>,
    ticket: Ticket,
    settings: BreakerSettings,
    pub(crate) verdict: Verdict,
}

impl Pass {
    pub(crate) fn is_trial(&self) -> bool {
        self.ticket.trial
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.health.record(self.ticket, self.verdict, &self.settings);
    }
}
