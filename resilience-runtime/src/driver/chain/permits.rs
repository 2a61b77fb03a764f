//! What an attempt holds while it runs, and what each of those learns from its end.

use std::time::Duration;

use resilience_policy::Link;
use tokio::time::Instant;

use crate::ErrorKind;
use crate::decide::cost;
use crate::guard::{Hold, PacedRequest, Permit, Reservation};
use crate::types::{Allowance, Attempt, Failure, Money, Origin};
use crate::wire::Reply;

/// `Retry-After` counts in seconds, so a provider that has room again at once still says this.
const SHORTEST_HINT: Duration = Duration::from_secs(1);

pub(super) struct Permits {
    pub(super) breaker: Permit,
    pub(super) rate: Option<Reservation>,
    /// Set under `when_busy = wait`.
    pub(super) pace: Option<Box<PacedRequest>>,
    pub(super) money: Option<Box<Hold>>,
}

impl Permits {
    /// Tells the pacer how the attempt ended, and marks a 429 that only shows a rate to keep to.
    pub(super) fn learn_limit(
        &mut self,
        result: &mut Result<Reply, Failure>,
        tokens: u64,
        allowances: &[Allowance],
        now: Instant,
    ) {
        let Some(pace) = &self.pace else { return };
        match result {
            Ok(_) => pace.answered(tokens, allowances, now),
            Err(failure) if failure.kind == ErrorKind::RateLimited && pace.refused(allowances, now) => {
                failure.origin = Origin::Throttled;
            }
            Err(_) => {}
        }
    }

    /// Whether a hint concerns only this call, since the pace already holds the others back by as much as is needed.
    pub(super) fn paces_instead_of(&self, hint: Duration, origin: Origin) -> bool {
        origin == Origin::Throttled && hint <= SHORTEST_HINT && self.pace.as_ref().is_some_and(|pace| pace.was_paced())
    }

    /// Charges an attempt that was sent. `result` is `None` if we hung up.
    pub(super) fn charge(&mut self, link: &Link, attempt: &Attempt, result: Option<&Result<Reply, Failure>>) {
        let Some(mut hold) = self.money.take() else { return };
        // Every answer but an embedding has output, so none means that the provider did not count it.
        let is_uncounted =
            attempt.usage.output_tokens == 0 && matches!(result, Some(Ok(reply)) if reply.vectors.is_empty());
        hold.charge = match attempt.cost.filter(|_| !is_uncounted) {
            Some(cost) => Money::of(cost),
            None => hold.reserved.max(Money::of(cost::of_usage(link, &attempt.usage).unwrap_or_default())),
        };
    }
}
