//! `hedge_after`: when a first token is late, the next model races for it.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Chain;
use super::attempt::InFlight;
use super::target::NextAttempt;
use crate::decide::admission::Purpose;
use crate::driver::CallState;

impl<'a> Chain<'a> {
    /// The attempt to go on with, whose model now has the turn; `None` if that model's attempt has failed.
    pub(super) async fn race(
        &mut self,
        mut first: InFlight<'a>,
        after: Duration,
        call_state: &mut CallState,
    ) -> Option<InFlight<'a>> {
        if let Ok(has_token) = timeout(after, first.first_token()).await {
            if has_token {
                self.earn_hedges();
            }
            return Some(first);
        }
        let Some(mut second) = self.begin_hedge(call_state).await else { return Some(first) };
        self.has_hedged = true;
        let (is_first, has_token) = tokio::select! {
            biased;
            has_token = first.first_token() => (true, has_token),
            has_token = second.first_token() => (false, has_token),
        };
        match (is_first, has_token) {
            (true, true) => {
                second.abandon(call_state);
                return Some(first);
            }
            (false, false) => {
                self.conclude(second, call_state);
                return Some(first);
            }
            (false, true) => first.abandon(call_state),
            (true, false) => {
                let id = first.target;
                self.conclude(first, call_state);
                if self.selector[id].failed.as_ref().is_some_and(|failed| self.stops(id, &failed.failure)) {
                    second.abandon(call_state);
                    return None;
                }
                if !second.first_token().await {
                    self.conclude(second, call_state);
                    return None;
                }
            }
        }
        self.selector.overtake_with(second.target);
        Some(second)
    }

    /// A spare model has no first attempts to fill its budget, so a call that needed no hedge counts as one. Hedges
    /// then keep up with the traffic, yet dry up when the leading model is slow for everyone.
    fn earn_hedges(&self) {
        if let Some(spare) = self.selector.later().iter().find_map(|target| target.route.ok()) {
            spare.health.retries.count_first_attempt(Instant::now());
        }
    }

    /// Starts the first later model that can start at once. One that cannot is reported when its own turn comes.
    async fn begin_hedge(&mut self, call_state: &mut CallState) -> Option<InFlight<'a>> {
        let later = self.selector.later().iter().filter(|target| target.failed.is_none());
        for id in later.map(|target| target.id).collect::<Vec<_>>() {
            self.selector[id].next = NextAttempt::new(Purpose::Hedge);
            let begun = self.begin(id, call_state).await;
            self.selector[id].next = NextAttempt::new(Purpose::First);
            if let Ok(attempt) = begun {
                return Some(attempt);
            }
        }
        None
    }
}
