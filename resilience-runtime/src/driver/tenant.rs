//! Holds a call to its tenant's limits, before it touches anything that tenants share.

use std::sync::Arc;
use std::time::Duration;

use resilience_policy::{WhenBusy, rounded_time};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};

use super::{CallState, Job};
use crate::ErrorKind;
use crate::guard::{Bulkhead, Reservation};
use crate::types::{Failure, Usage, WaitCause};

/// What a call holds of its tenant's limits.
#[derive(Default)]
pub(super) struct TenantPermits {
    /// A bulkhead that nobody holds may be forgotten.
    places: Vec<(Arc<Bulkhead>, OwnedSemaphorePermit)>,
    rates: Vec<Reservation>,
}

impl TenantPermits {
    pub(super) async fn acquire(job: &Job, call_state: &mut CallState) -> Result<Box<Self>, Failure> {
        let is_patient = job.policy().when_busy == WhenBusy::Wait;
        let mut permits = Box::<Self>::default();
        for (limiter, bulkhead) in job.client.tenant_guards() {
            if let Some(limiter) = limiter {
                let max_wait = if is_patient { job.deadline.at() - Instant::now() } else { Duration::ZERO };
                // One token is enough to learn whether earlier calls have overdrawn the limit.
                let reserved = job.in_time("asking the shared store", limiter.reserve(1, max_wait)).await?;
                let (reservation, wait) = reserved.map_err(over_rate)?;
                permits.rates.push(reservation);
                if !wait.is_zero() {
                    call_state.wait(WaitCause::RateLimit, None, sleep(wait)).await;
                }
            }
            // A nested call would wait for the place that its own caller holds.
            if let Some(bulkhead) = bulkhead.filter(|_| !job.is_nested) {
                let place = match bulkhead.try_enter() {
                    Some(place) => place,
                    None => {
                        let queued = job.in_time("queueing under the tenant's limit", bulkhead.queue(is_patient));
                        call_state.wait(WaitCause::Bulkhead, None, queued).await?.map_err(|_| over_concurrency())?
                    }
                };
                permits.places.push((bulkhead, place));
            }
        }
        Ok(permits)
    }

    #[cold]
    pub(super) fn settle(&mut self, usage: Usage) {
        self.rates.iter_mut().for_each(|rate| rate.used(usage.input_tokens.saturating_add(usage.output_tokens)));
    }
}

fn over_rate(wait: Duration) -> Failure {
    let message = format!("the tenant's rate limit has no room for another {}", rounded_time(wait));
    Failure { hint: Some(wait), ..Failure::new(ErrorKind::RateLimited, message) }
}

fn over_concurrency() -> Failure {
    Failure::new(ErrorKind::BulkheadFull, "the tenant has as many calls running and queued as its limits allow")
}
