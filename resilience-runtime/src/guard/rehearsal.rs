//! What a rehearsal needs of the guards.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Guards, Health};
use crate::observe::Alerter;

impl Guards {
    /// This set's own record of the model that `real` is about.
    pub(crate) fn health_like(&self, real: &Health, alerter: impl FnOnce() -> Alerter) -> Arc<Health> {
        self.health(&real.id, alerter)
    }
}

impl Health {
    /// When the cooldown and any retry hint are over, if there is either.
    pub(crate) fn blocked_until(&self) -> Option<Instant> {
        self.update(|state| state.breaker.open().map(|open| open.until).max(state.held_until))
    }

    /// Ends them now. An open breaker stays open until its trial succeeds.
    pub(crate) fn unblock(&self) {
        self.update(|state| {
            state.held_until = None;
            if let Some(open) = state.breaker.open() {
                let now = Instant::now();
                state.breaker.adopt(Some((now, open.reason)), &self.progress, now);
            }
        });
    }
}
