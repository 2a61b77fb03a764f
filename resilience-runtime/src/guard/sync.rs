//! Keeps breakers and retry hints in step with other processes, from a task of its own so that calls need not wait.
//!
//! Each process counts its own failures. What they share is the state that results, and the single trial.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::health::{Health, State};
use super::{Registry, in_background};
use crate::decide::breaker::{Cause, Change};
use crate::store::{Fleet, SharedHealth, SharedOpen};
use crate::types::{Failure, unique_id};

const POLL: Duration = Duration::from_millis(200);
/// Renewed at each poll, so a process that dies in its trial delays the next by no more than this.
const TRIAL_LEASE: Duration = Duration::from_secs(3);

/// How long a breaker of a crowd goes unused before it is no longer followed.
const AGING: Duration = Duration::from_secs(5);

type Healths = Registry<String, Health>;

pub(super) struct FleetSync {
    pub(super) fleet: Arc<dyn Fleet>,
    news: Notify,
    running: AtomicBool,
}

/// How one breaker stands with the fleet.
#[derive(Default)]
pub(super) struct Sharing {
    /// The shared state that the local one derives from.
    version: u64,
    /// Local changes that the fleet has not been told of.
    untold: u64,
    trial_token: Option<String>,
}

impl Sharing {
    /// Notes an attempt's result, and gives the token of the trial that it ended.
    pub(super) fn note(&mut self, change: Option<Change>, ends_trial: bool) -> Option<String> {
        self.untold += u64::from(change.is_some());
        self.trial_token.take_if(|_| ends_trial)
    }
}

impl FleetSync {
    pub(super) fn new(fleet: Arc<dyn Fleet>) -> Self {
        Self { fleet, news: Notify::new(), running: AtomicBool::new(false) }
    }

    pub(super) fn ensure_running(self: &Arc<Self>, healths: &Arc<Healths>, before_start: impl FnOnce()) {
        if !self.running.load(Ordering::Relaxed) && !self.running.swap(true, Ordering::AcqRel) {
            before_start();
            tokio::spawn(follow(Running(Arc::clone(self)), Arc::downgrade(healths)));
        }
    }

    pub(super) fn share_hold(&self, model: &str, wait: Duration) {
        let (fleet, model) = (Arc::clone(&self.fleet), model.to_owned());
        in_background(async move { fleet.hold(&model, wait).await });
    }

    pub(super) fn share_result(&self, model: &str, change: Option<Change>, trial_token: Option<String>) {
        if change.is_some() {
            // Telling the fleet of the change frees the trial too.
            self.news.notify_one();
        } else if let Some(token) = trial_token {
            let (fleet, model) = (Arc::clone(&self.fleet), model.to_owned());
            in_background(async move { fleet.release_trial(&model, &token).await });
        }
    }

    /// Whether this process may make the trial that its own breaker has granted. If not, the breaker is brought up
    /// to date. Without an answer from the store, the local decision stands.
    pub(super) async fn claim_trial(&self, health: &Health) -> bool {
        let token = unique_id();
        let Ok((granted, shared)) = self.fleet.claim_trial(&health.id, &token, TRIAL_LEASE).await else { return true };
        let (mine, change) = health.update(|state| {
            if granted {
                state.sharing = Sharing { version: shared.version, untold: 0, trial_token: Some(token) };
                return (true, None);
            }
            if shared.open.is_none() && shared.version <= state.sharing.version {
                // The fleet never heard that it opened, or has lost its data.
                return (true, None);
            }
            state.sharing.untold = 0;
            // While another process has the trial, ask no more often than the poll does.
            (false, take_over(state, &shared, POLL))
        });
        health.announce(change);
        mine
    }

    pub(super) async fn exchange_news(&self, healths: &Healths) -> Result<(), Failure> {
        // Held weakly, or the registry could never forget one.
        let (ids, healths): (Vec<_>, Vec<_>) =
            healths.all().iter().map(|health| (health.id.clone(), Arc::downgrade(health))).unzip();
        // This comes first because it is also what finds a lost store again.
        let all_shared = self.fleet.health(&ids).await?;
        for (health, shared) in healths.iter().zip(all_shared) {
            let Some(health) = health.upgrade() else { continue };
            let (untold, open, seen, trial_token) = health.update(|state| {
                (state.sharing.untold, shareable(state), state.sharing.version, state.sharing.trial_token.clone())
            });
            let shared = if untold > 0 { self.fleet.set_breaker(&health.id, seen, open).await? } else { shared };
            if let Some(change) = health.update(|state| learn(state, &shared, seen, untold)) {
                health.announce(Some(change));
            }
            if let Some(token) = trial_token {
                self.fleet.claim_trial(&health.id, &token, TRIAL_LEASE).await?;
            }
        }
        Ok(())
    }
}

/// Lets the next call start the task again if its runtime shuts down.
struct Running(Arc<FleetSync>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.store(false, Ordering::Release);
    }
}

async fn follow(running: Running, healths: Weak<Healths>) {
    let (mut reachable, mut aged_at) = (true, Instant::now());
    while let Some(healths) = healths.upgrade() {
        if aged_at.elapsed() >= AGING {
            healths.forget_unused();
            aged_at = Instant::now();
        }
        let outcome = running.0.exchange_news(&healths).await;
        drop(healths);
        match &outcome {
            Err(failure) if reachable => {
                tracing::warn!(cause = failure.message, "carrying on without the shared store")
            }
            Ok(()) if !reachable => tracing::info!("the shared store is back"),
            _ => {}
        }
        reachable = outcome.is_ok();
        _ = timeout(POLL, running.0.news.notified()).await;
    }
}

fn shareable(state: &State) -> Option<SharedOpen> {
    state.breaker.open().map(|open| SharedOpen {
        cooldown_left: open.until - Instant::now(),
        cause: serde_json::to_string(&open.cause).unwrap_or_default(),
    })
}

/// Takes in the shared state, which was read when ours derived from `seen` and which has heard `told` of our changes.
fn learn(state: &mut State, shared: &SharedHealth, seen: u64, told: u64) -> Option<Change> {
    if !shared.hold.is_zero() {
        state.hold(Instant::now() + shared.hold);
    }
    state.sharing.untold = state.sharing.untold.saturating_sub(told);
    if state.sharing.version != seen || shared.version == seen {
        return None;
    }
    if shared.version < seen && shared.open.is_none() && state.breaker.open().is_some() {
        // The store has lost its data, which is no news of the model.
        state.sharing.untold += 1;
    }
    if state.sharing.untold > 0 {
        // Ours is the later state, and goes out next.
        state.sharing.version = shared.version;
        return None;
    }
    take_over(state, shared, Duration::ZERO)
}

fn take_over(state: &mut State, shared: &SharedHealth, least_cooldown: Duration) -> Option<Change> {
    state.sharing.version = shared.version;
    let change = match (state.breaker.open(), &shared.open) {
        (None, None) => return None,
        (None, Some(_)) => Change::Opened,
        (Some(_), Some(_)) => Change::Extended,
        (Some(_), None) => Change::Closed,
    };
    state.sharing.trial_token = None;
    state.breaker.set(shared.open.as_ref().map(|open| {
        let cause = serde_json::from_str(&open.cause).unwrap_or(Cause::Fault);
        (Instant::now() + open.cooldown_left.max(least_cooldown), cause)
    }));
    Some(change)
}
