//! How much of a client one tenant may take.

use std::sync::Arc;

use super::Client;
use crate::Error;
use crate::guard::{Bulkhead, Limiter};
use crate::store::Rate;
use crate::types::Failure;

type TenantGuards = (Option<Arc<Limiter>>, Option<Arc<Bulkhead>>);

/// Limits on all the calls of one tenant together: see [`Client::with_limits`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TenantLimits {
    max_concurrency: Option<u32>,
    max_queue: Option<u32>,
    calls_per_minute: Option<u32>,
    tokens_per_minute: Option<u32>,
}

impl TenantLimits {
    /// No limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most calls that run at once, in this process.
    pub fn max_concurrency(self, calls: u32) -> Self {
        Self { max_concurrency: Some(calls), ..self }
    }

    /// The most calls that wait for a place. The default is `max_concurrency`. One more is `bulkhead_full`.
    pub fn max_queue(self, calls: u32) -> Self {
        Self { max_queue: Some(calls), ..self }
    }

    /// The most calls in a minute. One more is `rate_limited`. On Redis, all processes share it.
    pub fn calls_per_minute(self, calls: u32) -> Self {
        Self { calls_per_minute: Some(calls), ..self }
    }

    /// The most tokens in a minute, counted as each call ends. While the tenant is over it, its calls are
    /// `rate_limited`. On Redis, all processes share it.
    pub fn tokens_per_minute(self, tokens: u32) -> Self {
        Self { tokens_per_minute: Some(tokens), ..self }
    }
}

impl Client {
    /// This tenant's client with limits of its own, so that it cannot starve the others.
    ///
    /// Clients with the same id and the same limits share one count, so it can be made for each request. The calls of
    /// tenants below this one count too. A nested call takes no second place.
    ///
    /// # Errors
    ///
    /// `config`, if this is no tenant's client, if a limit is zero, or if `max_queue` has no `max_concurrency`.
    pub fn with_limits(mut self, limits: TenantLimits) -> Result<Self, Error> {
        let TenantLimits { max_concurrency, max_queue, calls_per_minute, tokens_per_minute } = limits;
        let id =
            self.tenant_id().ok_or_else(|| Failure::config("limits belong to a tenant; call `tenant(id)` first"))?;
        if [max_concurrency, calls_per_minute, tokens_per_minute].contains(&Some(0)) {
            return Err(Failure::config("a tenant's limit must be at least 1; leave it out for no limit").into());
        }
        if max_queue.is_some() && max_concurrency.is_none() {
            return Err(Failure::config("`max_queue` needs `max_concurrency`, since no call queues without it").into());
        }
        // No function's name or model's id begins like this.
        let owner = format!("\u{1f}tenant {id}");
        let all = &mut Arc::make_mut(self.tenant.get_or_insert_default()).limits;
        all.retain(|(earlier, _)| *earlier != owner);
        all.push((owner, limits));
        Ok(self)
    }

    #[inline]
    pub(crate) fn has_limits(&self) -> bool {
        self.tenant.as_ref().is_some_and(|tenant| !tenant.limits.is_empty())
    }

    /// Innermost first, so that a call which waits for its own tenant's place holds none of its parent's.
    pub(crate) fn tenant_guards(&self) -> Vec<TenantGuards> {
        let guards = &self.state.guards;
        let of = |(owner, limits): &(String, TenantLimits)| {
            let bulkhead = limits.max_concurrency.map(|max_concurrency| {
                let max_queue = limits.max_queue.unwrap_or(max_concurrency);
                guards.bulkhead(owner, &resilience_policy::Bulkhead { shared: None, max_concurrency, max_queue })
            });
            (
                guards.limiter(owner, Rate { requests: limits.calls_per_minute, tokens: limits.tokens_per_minute }),
                bulkhead,
            )
        };
        self.tenant.iter().flat_map(|tenant| tenant.limits.iter().rev()).map(of).collect()
    }
}
