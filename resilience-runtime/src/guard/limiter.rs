//! A model's rate limit: reserve an estimate, then settle on real usage.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use super::Idle;
use crate::decide::bucket::Buckets;
use crate::store::{Fleet, Rate};
use crate::types::lock;

pub(crate) struct Limiter {
    id: String,
    pub(crate) rate: Rate,
    /// Kept up to date under a fleet too, so that losing the store does not hand out a fresh minute's worth.
    local: Mutex<Buckets>,
    fleet: Option<Arc<dyn Fleet>>,
}

impl Idle for Limiter {
    fn is_idle(&self) -> bool {
        lock(&self.local).is_full(Instant::now())
    }
}

impl Limiter {
    pub(super) fn new(id: String, rate: Rate, fleet: Option<Arc<dyn Fleet>>) -> Self {
        Self { id, rate, local: Mutex::new(Buckets::full(rate.requests, rate.tokens, Instant::now())), fleet }
    }

    /// How long a request would wait, as far as this process knows.
    pub(crate) fn wait(&self, tokens: u64, now: Instant) -> Duration {
        lock(&self.local).wait(tokens.min(self.rate.tokens.map_or(0, u64::from)), now)
    }

    /// Room for one request, and how long to wait before using it; or the wait, if it is longer than `max_wait`.
    pub(crate) async fn reserve(
        self: &Arc<Self>,
        tokens: u64,
        max_wait: Duration,
    ) -> Result<(Reservation, Duration), Duration> {
        let shared = match &self.fleet {
            Some(fleet) => fleet.reserve(&self.id, self.rate, tokens, max_wait).await.ok().transpose()?,
            None => None,
        };
        let local_max = if shared.is_some() { Duration::MAX } else { max_wait };
        let local = lock(&self.local).reserve(tokens, local_max, Instant::now())?;
        let reservation =
            Reservation { limiter: Arc::clone(self), shared: shared.is_some(), reserved: tokens, used: None };
        Ok((reservation, shared.unwrap_or(local)))
    }
}

/// Settles when dropped: it gives everything back if no request was sent.
pub(crate) struct Reservation {
    limiter: Arc<Limiter>,
    shared: bool,
    reserved: u64,
    used: Option<u64>,
}

impl Reservation {
    /// The request is on its way, and costs the estimate unless [`Self::used`] says otherwise.
    pub(crate) fn sent(&mut self) {
        self.used = Some(self.reserved);
    }

    pub(crate) fn used(&mut self, tokens: u64) {
        // A provider that reports an absurd count must not close the model for days.
        self.used = Some(tokens.min(self.limiter.rate.tokens.map_or(0, |limit| 2 * u64::from(limit))));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let requests = i64::from(self.used.is_none());
        let unused = self.reserved.checked_signed_diff(self.used.unwrap_or(0)).unwrap_or(0);
        let tokens = if self.limiter.rate.tokens.is_some() { unused } else { 0 };
        if (requests, tokens) == (0, 0) {
            return;
        }
        lock(&self.limiter.local).refund(requests, tokens, Instant::now());
        if let Some(store) = self.limiter.fleet.as_ref().filter(|_| self.shared) {
            let (fleet, limiter) = (Arc::clone(store), Arc::clone(&self.limiter));
            store.spawn(Box::pin(async move { drop(fleet.refund(&limiter.id, limiter.rate, requests, tokens).await) }));
        }
    }
}
