//! Keeps breakers and retry hints in step with other processes, on the store's own thread so that calls need not wait.
//!
//! Each process counts its own failures. What they share is the state that results, and the trials.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::health::{Following, Health, Peers, State};
use crate::decide::breaker::{Change, EARLY_TRIAL_INTERVAL, Trial};
use crate::decide::progress::ProgressLog;
use crate::store::{Fleet, SharedHealth, SharedOpen};
use crate::types::{Failure, lock, unique_id};

const POLL: Duration = Duration::from_millis(200);
/// Renewed at each poll, so a process that dies in its trial delays the next by no more than this.
const TRIAL_LEASE: Duration = Duration::from_secs(3);
/// This many breakers are followed whether or not they are in use.
const ALWAYS_FOLLOWED: usize = 64;
/// Among more, one that goes unused for a whole period of this length is no longer followed.
const UNUSED_PERIOD: Duration = Duration::from_secs(2);
/// How many breakers are asked about at once. More would look like a slow store.
const BATCH: usize = 64;

/// A client's connection to the fleet.
pub(super) struct Follower {
    pub(super) fleet: Arc<dyn Fleet>,
    followed: Mutex<Vec<Weak<Health>>>,
    /// Breakers with unpublished changes, which go out ahead of the next poll.
    changed: Mutex<BTreeMap<String, Weak<Health>>>,
    has_changes: Arc<Notify>,
    is_running: AtomicBool,
}

impl Follower {
    pub(super) fn new(fleet: Arc<dyn Fleet>) -> Self {
        let (followed, changed, has_changes, is_running) = Default::default();
        Self { fleet, followed, changed, has_changes, is_running }
    }

    /// Starts the polling, once. The breakers that exist after `before_start` are followed for good.
    pub(super) fn start(self: &Arc<Self>, before_start: impl FnOnce()) {
        if self.is_running.load(Relaxed) || self.is_running.swap(true, Relaxed) {
            return;
        }
        before_start();
        for health in self.followed().iter().take(ALWAYS_FOLLOWED).filter_map(Weak::upgrade) {
            health.following.is_configured.store(true, Relaxed);
        }
        self.fleet.spawn(Box::pin(follow(Arc::downgrade(self), Arc::clone(&self.has_changes))));
    }

    pub(super) fn followed(&self) -> Vec<Weak<Health>> {
        lock(&self.followed).clone()
    }

    /// Publishes these breakers' changes, and takes over the fleet's.
    pub(super) async fn sync_once(&self, healths: &[Weak<Health>]) -> Result<(), Failure> {
        if healths.is_empty() {
            // Asking is also what finds a lost store again.
            self.fleet.health(&[]).await?;
        }
        for batch in healths.chunks(BATCH) {
            let batch: Vec<_> = batch.iter().filter_map(Weak::upgrade).collect();
            let ids: Vec<_> = batch.iter().map(|health| health.id.clone()).collect();
            let versions: Vec<_> = batch.iter().map(|health| health.update(|state| state.version)).collect();
            let shared = versions.into_iter().zip(self.fleet.health(&ids).await?);
            try_join_all(batch.iter().zip(shared).map(|(health, (seen, shared))| self.sync(health, seen, shared)))
                .await?;
        }
        Ok(())
    }

    /// `shared` was read when the local breaker derived from version `seen`.
    async fn sync(&self, health: &Health, seen: u64, shared: SharedHealth) -> Result<(), Failure> {
        let (unpublished, open, trial_token) =
            health.update(|state| (state.unpublished, shareable(state), state.trial_token.clone()));
        let shared = if unpublished > 0 { self.fleet.set_breaker(&health.id, seen, open).await? } else { shared };
        if let Some(change) = health.update(|state| learn(state, &health.progress, &shared, seen, unpublished)) {
            health.announce(Some(change));
        }
        if let Some(token) = trial_token {
            self.fleet.claim_trial(&health.id, &token, TRIAL_LEASE).await?;
        }
        Ok(())
    }

    /// Has the breaker followed for as long as it is in use.
    pub(super) fn mark_used(&self, health: &Arc<Health>) {
        health.following.was_used.store(true, Relaxed);
        if !health.following.is_followed.swap(true, Relaxed) {
            lock(&self.followed).push(Arc::downgrade(health));
        }
    }

    /// Without an answer from the store, the local decision stands.
    async fn ask_for_trial(&self, health: &Health, trial: Trial) -> bool {
        let fleet = &self.fleet;
        if trial == Trial::Early {
            // A little under the interval, or this process's next claim could meet its own last one.
            return fleet.claim_early_trial(&health.id, EARLY_TRIAL_INTERVAL * 9 / 10).await.unwrap_or(true);
        }
        let token = unique_id();
        let Ok((granted, shared)) = fleet.claim_trial(&health.id, &token, TRIAL_LEASE).await else { return true };
        let (is_ours, change) = health.update(|state| {
            if granted {
                (state.version, state.unpublished, state.trial_token) = (shared.version, 0, Some(token));
                return (true, None);
            }
            if shared.open.is_none() && shared.version <= state.version {
                // The fleet never heard that it opened, or has lost its data.
                return (true, None);
            }
            state.unpublished = 0;
            // While another process has the trial, ask no more often than the poll does.
            (false, take_over(state, &health.progress, &shared, POLL))
        });
        health.announce(change);
        is_ours
    }

    fn stop_following_unused(&self) {
        let mut followed = lock(&self.followed);
        followed.retain(|health| health.strong_count() > 0);
        if followed.len() > ALWAYS_FOLLOWED {
            followed.retain(|health| health.upgrade().is_some_and(|health| stays_followed(&health)));
        }
    }
}

fn stays_followed(health: &Arc<Health>) -> bool {
    let Following { is_followed, was_used, is_configured } = &health.following;
    // The registry holds one reference and the caller another. Any more belong to a plan or a running call.
    let stays = was_used.swap(false, Relaxed)
        || is_configured.load(Relaxed)
        || Arc::strong_count(health) > 2
        || health.update(|state| state.unpublished > 0);
    is_followed.store(stays, Relaxed);
    stays
}

impl Peers for Follower {
    fn publish_change(&self, health: &Arc<Health>) {
        self.mark_used(health);
        lock(&self.changed).insert(health.id.clone(), Arc::downgrade(health));
        self.has_changes.notify_one();
    }

    fn publish_hold(&self, model: &str, wait: Duration) {
        let (fleet, model) = (Arc::clone(&self.fleet), model.to_owned());
        self.fleet.spawn(Box::pin(async move { drop(fleet.hold(&model, wait).await) }));
    }

    fn release_trial(&self, model: &str, token: String) {
        let (fleet, model) = (Arc::clone(&self.fleet), model.to_owned());
        self.fleet.spawn(Box::pin(async move { drop(fleet.release_trial(&model, &token).await) }));
    }

    fn claim_trial<'a>(&'a self, health: &'a Health, trial: Trial) -> BoxFuture<'a, bool> {
        Box::pin(self.ask_for_trial(health, trial))
    }
}

/// Runs until the client is dropped.
async fn follow(follower: Weak<Follower>, has_changes: Arc<Notify>) {
    let (mut is_reachable, mut next_poll, mut next_sweep) = (true, Instant::now(), Instant::now() + UNUSED_PERIOD);
    while let Some(follower) = follower.upgrade() {
        if Instant::now() >= next_sweep {
            follower.stop_following_unused();
            next_sweep = Instant::now() + UNUSED_PERIOD;
        }
        let changed: Vec<_> = std::mem::take(&mut *lock(&follower.changed)).into_values().collect();
        let polls = Instant::now() >= next_poll;
        let outcome = follower.sync_once(&if polls { follower.followed() } else { changed }).await;
        drop(follower);
        if polls {
            next_poll = Instant::now() + POLL;
        }
        match &outcome {
            Err(failure) if is_reachable => {
                tracing::warn!(cause = failure.message, "carrying on without the shared store");
            }
            Ok(()) if !is_reachable => tracing::info!("the shared store is back"),
            _ => {}
        }
        is_reachable = outcome.is_ok();
        _ = timeout_at(next_poll, has_changes.notified()).await;
    }
}

fn shareable(state: &State) -> Option<SharedOpen> {
    state.breaker.open().map(|open| SharedOpen {
        cooldown_left: open.until - Instant::now(),
        reason: serde_json::to_string(&open.reason).unwrap_or_default(),
    })
}

/// Takes in the shared state, which was read when ours derived from `seen` and has heard `published` of our changes.
fn learn(
    state: &mut State,
    progress: &ProgressLog,
    shared: &SharedHealth,
    seen: u64,
    published: u64,
) -> Option<Change> {
    if !shared.hold.is_zero() {
        state.hold(Instant::now() + shared.hold);
    }
    state.unpublished = state.unpublished.saturating_sub(published);
    if state.version != seen || shared.version == seen {
        return None;
    }
    if shared.version < seen && shared.open.is_none() && state.breaker.open().is_some() {
        // The store has lost its data, which is no news of the model.
        state.unpublished += 1;
    }
    if state.unpublished > 0 {
        // Ours is the later state, and goes out next.
        state.version = shared.version;
        return None;
    }
    take_over(state, progress, shared, Duration::ZERO)
}

fn take_over(state: &mut State, progress: &ProgressLog, shared: &SharedHealth, least_wait: Duration) -> Option<Change> {
    let now = Instant::now();
    let open = shared
        .open
        .as_ref()
        .map(|open| (now + open.cooldown_left.max(least_wait), serde_json::from_str(&open.reason).unwrap_or_default()));
    state.version = shared.version;
    state.trial_token.take_if(|_| open.is_none());
    state.breaker.adopt(open, progress, now)
}
