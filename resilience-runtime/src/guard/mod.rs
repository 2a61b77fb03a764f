//! The state that a client's calls share, to protect providers and each other: the state machines of `decide`
//! behind locks, in step with other processes when there is a fleet.

mod bulkhead;
mod cache;
mod flights;
mod health;
mod limiter;
mod pacer;
mod registry;
#[cfg(feature = "testing")]
mod rehearsal;
mod sharing;
mod spending;

use std::sync::Arc;

use resilience_policy::Config;
use tokio_util::task::TaskTracker;

pub(crate) use bulkhead::Bulkhead;
pub(crate) use cache::{Cache, Cached};
pub(crate) use flights::Flights;
pub(crate) use health::{Health, Permit};
pub(crate) use limiter::{Limiter, Reservation};
pub(crate) use pacer::PacedRequest;
pub(crate) use registry::{Idle, Registry};
use sharing::Follower;
pub(crate) use spending::{Budget, CostCap, Hold, Payer};

use crate::observe::Alerter;
use crate::store::{Fleet, Rate};
use crate::types::Digest;

pub(crate) struct Guards {
    healths: Registry<String, Health>,
    limiters: Registry<String, Limiter>,
    bulkheads: Registry<(String, resilience_policy::Bulkhead), Bulkhead>,
    pub(crate) cache: Cache,
    pub(crate) flights: Flights,
    follower: Option<Arc<Follower>>,
}

impl Guards {
    pub(crate) fn new(config: &Config, fleet: Option<Arc<dyn Fleet>>, tasks: &TaskTracker) -> Self {
        Self {
            healths: Registry::default(),
            limiters: Registry::default(),
            bulkheads: Registry::default(),
            cache: Cache::new(config.limits.cache_bytes, fleet.clone(), tasks.clone()),
            flights: Flights::default(),
            follower: fleet.map(|fleet| Arc::new(Follower::new(fleet))),
        }
    }

    /// `id` stands for an endpoint, a model and a credential.
    pub(crate) fn health(&self, id: &str, alerter: impl FnOnce() -> Alerter) -> Arc<Health> {
        let new = || Health::new(id.to_owned(), alerter(), self.follower.clone().map(|follower| follower as _));
        let health = self.healths.get(id.to_owned(), new);
        if let Some(follower) = &self.follower {
            follower.mark_used(&health);
        }
        health
    }

    pub(crate) fn limiter(&self, id: &str, rate: Rate) -> Option<Arc<Limiter>> {
        rate.requests.or(rate.tokens)?;
        // Two aliases of one model may have different limits.
        let bytes = |limit: Option<u32>| limit.map(u32::to_be_bytes);
        let id = Digest::new("limit 1").part(id).optional(bytes(rate.requests)).optional(bytes(rate.tokens)).finish();
        let fleet = self.follower.as_ref().map(|follower| Arc::clone(&follower.fleet));
        Some(self.limiters.get(id.clone(), || Limiter::new(id, rate, fleet)))
    }

    pub(crate) fn bulkhead(&self, function: &str, spec: &resilience_policy::Bulkhead) -> Arc<Bulkhead> {
        let owner = if spec.shared.is_some() { "" } else { function };
        self.bulkheads.get((owner.to_owned(), spec.clone()), || Bulkhead::new(spec))
    }

    /// Learns the fleet's state now, so that the first calls already heed it.
    pub(crate) async fn sync_with_fleet(&self) {
        if let Some(follower) = &self.follower {
            _ = follower.sync_once(&follower.followed()).await;
            follower.start(|| ());
        }
    }

    /// Starts following the fleet, unless that is under way.
    pub(crate) fn follow_fleet(&self, before_start: impl FnOnce()) {
        if let Some(follower) = &self.follower {
            follower.start(before_start);
        }
    }
}
