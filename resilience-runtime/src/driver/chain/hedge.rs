//! `hedge_after`: when a first token is late, the next model races for it.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::gate::Purpose;
use super::{Chain, Exchange};
use crate::decide::next::stops;
use crate::driver::Log;

impl<'a> Chain<'a> {
    /// The exchange to go on with, whose model now has the turn; `None` if that model's failure is waiting in its lane.
    pub(super) async fn race(
        &mut self,
        mut first: Exchange<'a>,
        after: Duration,
        log: &mut Log,
    ) -> Option<Exchange<'a>> {
        if let Ok(has_token) = timeout(after, first.first_token()).await {
            if has_token {
                self.earn_hedges();
            }
            return Some(first);
        }
        let Some((position, mut second)) = self.begin_hedge(log).await else { return Some(first) };
        self.hedged = true;
        let (is_first, has_token) = tokio::select! {
            biased;
            has_token = first.first_token() => (true, has_token),
            has_token = second.first_token() => (false, has_token),
        };
        match (is_first, has_token) {
            (true, true) => {
                second.abandon(log);
                return Some(first);
            }
            (false, false) => {
                self.conclude(position, second, log);
                return Some(first);
            }
            (false, true) => first.abandon(log),
            (true, false) => {
                self.conclude(self.at, first, log);
                let lane = &self.lanes[self.at];
                let policy = self.job.policy();
                if lane.failed.as_ref().is_some_and(|failed| stops(failed.failure.kind, policy, lane.is_fallback())) {
                    second.abandon(log);
                    return None;
                }
                if !second.first_token().await {
                    self.conclude(position, second, log);
                    return None;
                }
            }
        }
        // The model that was overtaken comes next, in case the winner fails later.
        self.lanes[self.at..=position].rotate_right(1);
        Some(second)
    }

    /// A spare model has no first attempts to fill its budget, so a call that needed no hedge counts as one. Hedges
    /// then keep up with the traffic, yet dry up when the leading model is slow for everyone.
    fn earn_hedges(&self) {
        if let Some(spare) = self.lanes[self.at + 1..].iter().find_map(|lane| lane.route.ok()) {
            spare.health.budget.count_first_attempt(Instant::now());
        }
    }

    /// Starts the first later model that can start at once. One that cannot is reported when its own turn comes.
    async fn begin_hedge(&mut self, log: &mut Log) -> Option<(usize, Exchange<'a>)> {
        for position in self.at + 1..self.lanes.len() {
            if self.lanes[position].failed.is_none()
                && let Ok(exchange) = self.begin(position, Purpose::Hedge, log).await
            {
                return Some((position, exchange));
            }
        }
        None
    }
}
