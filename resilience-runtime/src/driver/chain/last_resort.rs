//! When every model has had its turn, the call goes back to those that its own protections kept it from.

use std::time::Duration;

use resilience_policy::ends_the_call;
use tokio::time::{Instant, sleep_until};

use super::Chain;
use super::admit::{Admission, Refusal};
use super::attempt::InFlight;
use super::target::TargetId;
use crate::decide::admission::{Alternatives, LastResortWait};
use crate::driver::CallState;
use crate::types::{Failure, WaitCause};

impl<'a> Chain<'a> {
    /// An attempt on the first of them that admits one. It fails once none of them is worth waiting for.
    pub(super) async fn last_resort(&mut self, call_state: &mut CallState) -> Result<InFlight<'a>, Failure> {
        let has_substitute = call_state.has_substitute(self.job);
        loop {
            let wait = *self.last_resort_wait.get_or_insert_with(|| LastResortWait::begin(Instant::now()));
            let alternatives = if has_substitute { Alternatives::Substitute } else { Alternatives::None(wait) };
            let mut soonest: Option<(Instant, WaitCause, TargetId)> = None;
            for id in self.selector.last_resorts() {
                match self.try_last_resort(id, alternatives, call_state).await {
                    Ok(Ok(attempt)) => return Ok(attempt),
                    Ok(Err((until, cause))) if soonest.is_none_or(|(soonest, ..)| until < soonest) => {
                        soonest = Some((until, cause, id));
                    }
                    Ok(Err(_)) => {}
                    Err(Refusal::EndsCall(failure)) => return Err(failure),
                    Err(Refusal::Unavailable(failure)) if ends_the_call(failure.kind) => return Err(failure),
                    Err(refusal) => {
                        self.selector[id].is_last_resort = false;
                        if !matches!(refusal, Refusal::Skipped(_)) {
                            self.report_refusal(id, refusal, call_state);
                        }
                        self.report_skip(id, call_state);
                    }
                }
            }
            let Some((until, cause, id)) = soonest else {
                return Err(super::budget::ran_out(call_state).unwrap_or_else(|| call_state.cause()));
            };
            if matches!(cause, WaitCause::Breaker | WaitCause::RetryBudget) {
                self.last_resort_wait = Some(wait.after((until - Instant::now()).max(Duration::from_millis(1))));
            }
            call_state.wait(cause, Some(&self.selector[id].link.label), sleep_until(until)).await;
        }
    }

    /// The attempt, or else until when to wait and why.
    async fn try_last_resort(
        &mut self,
        id: TargetId,
        alternatives: Alternatives,
        call_state: &mut CallState,
    ) -> Result<Result<InFlight<'a>, (Instant, WaitCause)>, Refusal> {
        if self.needs_intercepting(id) {
            Box::pin(self.intercept(id, call_state)).await?;
        }
        let route = self.encode(id)?;
        match self.try_admit(id, route, alternatives).await? {
            Admission::WaitUntil(until, cause) => Ok(Err((until, cause))),
            Admission::Granted(permits) => {
                self.selector.return_to(id);
                let target = &mut self.selector[id];
                (target.is_last_resort, target.unreported_skip) = (false, None);
                self.send(id, route, permits, call_state).map(Ok)
            }
        }
    }
}
