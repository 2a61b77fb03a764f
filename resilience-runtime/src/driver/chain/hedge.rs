//! `hedge_after`: when a first token is late, another member of the pool or the next model races for it.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Chain;
use super::attempt::InFlight;
use super::pool::is_members_own;
use super::target::{NextAttempt, Target};
use crate::decide::admission::Purpose;
use crate::driver::CallState;

impl<'a> Chain<'a> {
    pub(super) fn can_hedge(&self) -> bool {
        self.selector.later().iter().any(|target| target.route.is_ok())
    }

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
        let Some(mut second) = self.begin_hedge(call_state).await else { return self.unless_vetoed(first, call_state) };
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
                let are_siblings = self.selector[id].link.turn == self.selector[second.target].link.turn;
                let failure = self.selector[id].failed.as_ref().map(|failed| &failed.failure);
                if failure.is_some_and(|it| self.stops(id, it) && !(are_siblings && is_members_own(it.kind))) {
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
        let current = &self.selector[self.current()];
        let is_sibling = |target: &Target<'a>| target.id != current.id && target.route.is_ok();
        let sibling = current.link.member.as_ref().and_then(|_| self.choose_member(current.link.turn, is_sibling));
        let mut spares = sibling.map(|id| &self.selector[id]).into_iter().chain(self.selector.later_turns());
        if let Some(spare) = spares.find_map(|target| target.route.ok()) {
            spare.health.retries.count_first_attempt(Instant::now());
        }
    }

    /// Starts the first later model that can start at once. One that cannot is reported when its own turn comes.
    async fn begin_hedge(&mut self, call_state: &mut CallState) -> Option<InFlight<'a>> {
        let current = self.current();
        let is_unused = |target: &Target<'a>| {
            target.id != current && target.failed.is_none() && target.last_failure == 0 && !target.is_dropped
        };
        let mut later: Vec<_> = self.selector.later().iter().filter(|it| is_unused(it)).map(|it| it.id).collect();
        // Siblings come first, and of the first pool its best member.
        later.sort_by_key(|id| self.selector[*id].link.turn != self.selector[current].link.turn);
        if let Some(best) =
            later.first().and_then(|first| self.choose_member(self.selector[*first].link.turn, is_unused))
        {
            later.sort_by_key(|id| *id != best);
        }
        for id in later {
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
